/* The NVTX ranges that are open in one process. A zeroed struct with a closer is empty. */
#ifndef CULENS_MODEL_PROFILE_SPANS_H
#define CULENS_MODEL_PROFILE_SPANS_H

#include "base/map.h"
#include "format/record.h"

/* On one thread. When one more opens, the oldest of its name, or else of all, ends there. */
#define SPANS_MOST_OPEN 2048

struct span {
	/* RANGE_PUSH, which nests on its thread within its domain; RANGE_START; or RANGE_MARK. */
	enum range_event form;
	uint32_t image, tid;
	uint64_t id;
	uint64_t start_ns, duration_ns;
	bool unfinished, was_crowded_out;
	char *domain, *name; /* The default domain is "". */
	void *tag;	     /* The observer's. */
};

struct spans {
	void (*closer)(void *context, struct span *span); /* Or NULL. */
	void *context;
	struct map threads;
};

/* Takes a RANGE. */
void spans_take(struct spans *spans, const struct event *event);

/* Those that a thread has open, outermost first. */
struct span *spans_open_on(const struct spans *spans, uint32_t tid, size_t *count);

/* A range that was started can outlast its thread. */
void spans_end_thread(struct spans *spans, uint32_t tid, uint64_t end_ns);

/* Ends them all, and frees what is left. */
void spans_finish(struct spans *spans, uint64_t end_ns);

#endif
