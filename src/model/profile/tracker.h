/*
 * Ties what the device did to the call that asked for it, and pairs the ends of NVTX ranges. It
 * needs merged events. Its memory follows kernels, threads and a fixed number of launches.
 */
#ifndef CULENS_MODEL_PROFILE_TRACKER_H
#define CULENS_MODEL_PROFILE_TRACKER_H

#include "model/kernel.h"
#include "model/profile/spans.h"

/* A call that gave the device work: a launch, a copy, a memset or a graph's replay. */
struct launch {
	uint64_t start_ns;
	uint64_t duration_ns; /* 0 until its call has come. */
	uint64_t stack;	      /* A key: its own, else that of a call around it, or 0. */
	/* How long its process had waited for the device so far. */
	uint64_t waited_ns;
	uint32_t tid;
	uint32_t operations; /* So far. */
	uint16_t function;
	void *tag; /* The observer's. */
};

struct operation {
	enum work_kind kind;
	uint32_t image;
	uint64_t start_ns, duration_ns;
	const struct record_work *work;
	const struct kernel *kernel; /* Of a kernel, and for as long as the tracker lasts. */
	const struct launch *launch; /* NULL if that was not recorded. */
	/* How long its call waited for it, if that is asynchronous by its name; else 0. */
	uint64_t kept_caller_ns;
};

/* Any of these may be NULL. All that they are given is borrowed. */
struct tracker_observer {
	void *context;
	/* Before its call and its operations. `within` is open around it, outermost first. */
	void (*launch)(void *context, uint32_t image, struct launch *launch, struct span *within,
		       size_t count);
	/* Each CALL, with its launch or NULL. An inner one is inside a call that has a stack. */
	void (*call)(void *context, const struct event *call, const struct launch *launch,
		     bool is_inner);
	/* In no sure order: they may be a good while late. */
	void (*operation)(void *context, const struct operation *operation);
	/* A range as it ends, or as its thread does; and a mark. */
	void (*span)(void *context, struct span *span);
	void (*thread_name)(void *context, uint32_t image, uint32_t tid, const char *name);
	/* A process has no GPU times between these, since another profiler had CUPTI. */
	void (*gap)(void *context, uint32_t image, uint64_t start_ns, uint64_t end_ns);
};

struct tracker;

struct tracker *tracker_create(const struct api_tables *api, struct tracker_observer observer);
struct event_sink tracker_sink(struct tracker *tracker);

/* Whether a call of that function returns only once the device has caught up. */
bool tracker_call_waits(const struct tracker *tracker, uint32_t function);

/* After the last event: ends the ranges and the gaps that are still open. */
void tracker_finish(struct tracker *tracker, uint64_t end_ns);
void tracker_destroy(struct tracker *tracker);

/* "pageable", "device" and so on. */
const char *memory_kind_name(uint8_t kind);

/* The driver takes a smaller copy from pageable memory at once, and keeps nobody waiting. */
static inline bool operation_is_staged(const struct operation *operation)
{
	const struct record_work *work = operation->work;

	return operation->kind == WORK_COPY && work->subject > 64 * KIB &&
	       (work->from == MEMORY_PAGEABLE || work->to == MEMORY_PAGEABLE);
}

#endif
