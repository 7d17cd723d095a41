#include "model/profile/spans.h"

#include <stdlib.h>

#include "base/memory.h"

struct thread_spans {
	LIST(struct span) open;
};

static void close_span(const struct spans *spans, struct thread_spans *thread, size_t index,
		       uint64_t end_ns, bool unfinished)
{
	struct span *span = &thread->open.items[index];

	span->duration_ns = end_ns - LEAST(span->start_ns, end_ns);
	span->unfinished = unfinished;
	if (spans->closer)
		spans->closer(spans->context, span);
	free(span->domain);
	free(span->name);
	list_remove(&thread->open, index);
}

static bool close_match(const struct spans *spans, struct thread_spans *thread,
			const struct event *event)
{
	const struct record_range *range = (const void *)event->record->payload;
	bool pops = event->record->function == RANGE_POP;

	for (size_t i = thread ? thread->open.count : 0; i--;) {
		const struct span *span = &thread->open.items[i];

		if (pops ? span->form == RANGE_PUSH && !strcmp(span->domain, range->domain_and_name)
			 : span->form == RANGE_START && span->id == range->id) {
			close_span(spans, thread, i, event->start_ns, false);
			return true;
		}
	}
	return false;
}

static void take_end(const struct spans *spans, const struct event *event)
{
	bool found = close_match(spans, map_get(&spans->threads, event->record->tid, 0), event);

	for (size_t i = 0;
	     !found && event->record->function == RANGE_END && i < spans->threads.capacity; i++)
		found = close_match(spans, spans->threads.entries[i].value, event);
}

static void make_room(const struct spans *spans, struct thread_spans *thread,
		      const struct span *newcomer)
{
	size_t i = 0;

	while (i < thread->open.count && strcmp(thread->open.items[i].name, newcomer->name) != 0)
		i++;
	i = i < thread->open.count ? i : 0;
	thread->open.items[i].was_crowded_out = true;
	close_span(spans, thread, i, newcomer->start_ns, true);
}

void spans_take(struct spans *spans, const struct event *event)
{
	const struct record *record = event->record;
	const struct record_range *range = (const void *)record->payload;
	struct span span = {record->function,
			    event->image,
			    record->tid,
			    range->id,
			    event->start_ns,
			    .domain = (char *)range->domain_and_name,
			    .name = (char *)record_second_string(record)};
	struct thread_spans *thread;

	if (span.form == RANGE_POP || span.form == RANGE_END)
		take_end(spans, event);
	if (span.form == RANGE_MARK && spans->closer)
		spans->closer(spans->context, &span);
	if (span.form != RANGE_PUSH && span.form != RANGE_START)
		return;
	thread = map_get_or_add(&spans->threads, record->tid, 0, sizeof(*thread));
	if (thread->open.count == SPANS_MOST_OPEN)
		make_room(spans, thread, &span);
	span.domain = memory_string(span.domain, strlen(span.domain));
	span.name = memory_string(span.name, strlen(span.name));
	*list_push(&thread->open) = span;
}

struct span *spans_open_on(const struct spans *spans, uint32_t tid, size_t *count)
{
	struct thread_spans *thread = map_get(&spans->threads, tid, 0);

	*count = thread ? thread->open.count : 0;
	return thread ? thread->open.items : NULL;
}

static void free_thread(void *thread)
{
	free(((struct thread_spans *)thread)->open.items);
	free(thread);
}

static void close_pushed(const struct spans *spans, struct thread_spans *thread, uint64_t end_ns)
{
	for (size_t i = thread ? thread->open.count : 0; i--;)
		if (thread->open.items[i].form == RANGE_PUSH)
			close_span(spans, thread, i, end_ns, true);
}

void spans_end_thread(struct spans *spans, uint32_t tid, uint64_t end_ns)
{
	struct thread_spans *thread = map_get(&spans->threads, tid, 0);

	close_pushed(spans, thread, end_ns);
	if (thread && !thread->open.count)
		free_thread(map_remove(&spans->threads, tid, 0));
}

void spans_finish(struct spans *spans, uint64_t end_ns)
{
	for (size_t i = 0; i < spans->threads.capacity; i++) {
		struct thread_spans *thread = spans->threads.entries[i].value;

		close_pushed(spans, thread, end_ns);
		while (thread && thread->open.count)
			close_span(spans, thread, 0, end_ns, true);
	}
	map_free(&spans->threads, free_thread);
}
