#include "model/last_calls.h"

#include <stdlib.h>

/*
 * A thread's destructors can make calls after its end has been recorded, and those must not bring
 * it back. So this many that have ended are remembered, and a tid is another thread's only later.
 */
#define ENDED_REMEMBERED 256
#define TID_REUSED_AFTER SECOND

static struct thread_calls *thread_of(struct last_calls *last, uint32_t tid)
{
	struct thread_calls *thread = map_get_or_add(&last->threads, tid, 0, sizeof(*thread));

	thread->tid = tid;
	return thread;
}

static void free_thread(void *context)
{
	struct thread_calls *thread = context;

	for (size_t i = 0; i < LAST_CALLS; i++)
		free(thread->ring[i].record);
	free(thread);
}

void last_calls_turn_to(struct last_calls *last, const struct event *call)
{
	struct thread_calls *thread = last->latest = thread_of(last, call->record->tid);

	if (thread->ended_ns && call->start_ns > thread->ended_ns + TID_REUSED_AFTER)
		thread->ended_ns = thread->count = 0;
}

void last_calls_end_thread(struct last_calls *last, const struct event *end)
{
	struct thread_calls *oldest;

	last->latest = NULL;
	thread_of(last, end->record->tid)->ended_ns = MOST(end->start_ns, 1);
	*list_push(&last->ended) = end->record->tid;
	if (last->ended.count <= ENDED_REMEMBERED)
		return;
	oldest = map_get(&last->threads, last->ended.items[0], 0);
	list_remove(&last->ended, 0);
	if (oldest && oldest->ended_ns)
		free_thread(map_remove(&last->threads, oldest->tid, 0));
}

static const char *symbol_of(const struct record *definition)
{
	return record_kernel_symbol((const void *)definition->payload);
}

void last_calls_define_kernel(struct last_calls *last, const struct event *definition)
{
	const struct record *record = definition->record;
	struct known_kernel *known =
		map_get_or_add(&last->kernels, record->payload[0], 0, sizeof(*known));

	if (known->record && strcmp(symbol_of(known->record), symbol_of(record)) != 0)
		known->since_ns = definition->start_ns;
	free(known->record);
	known->record = memory_copy(record, record_size(record));
}

const struct record *last_calls_kernel(const struct last_calls *last, uint64_t handle, uint64_t ns)
{
	const struct known_kernel *known = map_get(&last->kernels, handle, 0);

	return known && known->since_ns <= ns ? known->record : NULL;
}

static void free_kernel(void *known)
{
	free(((struct known_kernel *)known)->record);
	free(known);
}

void last_calls_free(struct last_calls *last)
{
	map_free(&last->threads, free_thread);
	map_free(&last->kernels, free_kernel);
	free(last->ended.items);
	*last = (struct last_calls){0};
}
