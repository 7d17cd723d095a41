#include "model/logs.h"

#include <stdlib.h>

#include "base/escape.h"

/* Longer than this, the library was loading a part of itself. */
#define LONGEST_COMPOSING MILLISECOND

static struct verbose_log *add(struct verbose_logs *logs, const char *library)
{
	struct verbose_log *log = *list_push(&logs->list) = memory_zeroed(1, sizeof(*log));

	log->library = library;
	log->is_on = true;
	return log;
}

static struct verbose_log *current(const struct verbose_logs *logs, const char *library)
{
	for (size_t i = logs->list.count; i--;)
		if (logs->list.items[i]->library == library)
			return logs->list.items[i];
	return NULL;
}

/* One without a name has the messages of another thread, which can come before their switch. */
static struct verbose_log *make_current(struct verbose_logs *logs, const char *library,
					const char *how, const struct stack *stack)
{
	for (size_t i = 0; i < logs->list.count; i++) {
		struct verbose_log *log = logs->list.items[i];

		if (log->library == library &&
		    (!log->how || (log->stack == stack && !strcmp(log->how, how)))) {
			list_remove(&logs->list, i);
			return *list_push(&logs->list) = log;
		}
	}
	return add(logs, library);
}

void verbose_logs_switch(struct verbose_logs *logs, const struct api_tables *api,
			 const struct stacks *stacks, const struct event *event)
{
	const struct record_switch *record = (const void *)event->record->payload;
	const char *library = api_library_name(api, event->record->function);
	const struct stack *stack = stacks_find(stacks, record->stack);
	struct verbose_log *log = current(logs, library);
	struct text how = {0};

	if (log)
		log->is_on = false;
	if (!event->record->result)
		return;
	escape_string(&how, record->how);
	log = make_current(logs, library, text_string(&how), stack);
	free(log->how);
	log->how = how.bytes;
	log->stack = stack;
	log->is_on = true;
}

void verbose_logs_count(struct verbose_logs *logs, const struct api_tables *api,
			const struct event *event)
{
	const struct record_logged *record = (const void *)event->record->payload;
	const char *library = api_library_name(api, event->record->function);
	struct verbose_log *log = current(logs, library);
	uint64_t composing_ns = event->duration_ns - LEAST(event->duration_ns, record->consumer_ns);
	struct amount total;
	struct moment now;

	if (!log)
		log = add(logs, library);
	total = log->volume.latest;
	amount_add(&total, (struct amount){event->record->result != 0, record->bytes});
	now = log->volume.beat.last;
	now.by[BY_TIME] = MOST(now.by[BY_TIME], event->start_ns);
	history_add(&log->volume, &now, total, VERBOSE_LOG_WINDOWS);
	log->consumer_ns += record->consumer_ns;
	if (!(event->record->flags & RECORD_UNTIMED) && composing_ns < LONGEST_COMPOSING) {
		log->composing_ns += composing_ns;
		log->composed_bytes += record->bytes;
	}
}

void verbose_logs_free(struct verbose_logs *logs)
{
	for (size_t i = 0; i < logs->list.count; i++) {
		history_free(&logs->list.items[i]->volume);
		free(logs->list.items[i]->how);
		free(logs->list.items[i]);
	}
	free(logs->list.items);
}
