/* The latest few calls of each live thread of a process. A zeroed struct has none. */
#ifndef CULENS_MODEL_LAST_CALLS_H
#define CULENS_MODEL_LAST_CALLS_H

#include "base/map.h"
#include "base/memory.h"
#include "format/record.h"

#define LAST_CALLS 8

struct thread_calls {
	uint32_t tid;
	uint64_t count;
	uint64_t ended_ns; /* 0 while it lives. */
	struct kept_call {
		struct record *record;
		size_t room;
		uint64_t start_ns, duration_ns;
	} ring[LAST_CALLS];
};

struct known_kernel {
	struct record *record;
	uint64_t since_ns; /* Before that, the handle meant another. */
};

struct last_calls {
	struct map threads; /* By tid. */
	struct thread_calls *latest;
	LIST(uint32_t) ended;
	struct map kernels; /* By handle. */

	/* Polls that are only counted belong to no thread. */
	uint32_t polled;
	uint64_t polled_ns; /* 0 if there were none. */
};

/* Finds the thread, which becomes the latest. */
void last_calls_turn_to(struct last_calls *last, const struct event *call);

/* For each call but the queries, so it only copies. */
static inline void last_calls_add(struct last_calls *last, const struct event *call)
{
	size_t size = record_size(call->record);
	struct kept_call *kept;

	if (unlikely(!last->latest || last->latest->tid != call->record->tid))
		last_calls_turn_to(last, call);
	kept = &last->latest->ring[last->latest->count++ % LAST_CALLS];
	if (unlikely(kept->room < size))
		kept->record = memory_grow(kept->record, &kept->room, size, 1);
	kept->start_ns = call->start_ns;
	kept->duration_ns = call->duration_ns;
	memcpy(kept->record, call->record, size);
}

void last_calls_end_thread(struct last_calls *last, const struct event *end);
void last_calls_define_kernel(struct last_calls *last, const struct event *definition);

/* The KERNEL record of what a handle meant at that time, or NULL. */
const struct record *last_calls_kernel(const struct last_calls *last, uint64_t handle, uint64_t ns);

/* Leaves it zeroed. */
void last_calls_free(struct last_calls *last);

#endif
