/*
 * What a format is told of recordings. Times are nanoseconds from the start of the earliest one.
 * All is borrowed for the call; but sources, their processes and stacks last until `finish`.
 */
#ifndef CULENS_VIEWS_EXPORT_EXPORTER_H
#define CULENS_VIEWS_EXPORT_EXPORTER_H

#include "base/error.h"
#include "model/profile/tracker.h"
#include "views/report.h"

struct export_source {
	uint32_t id;	    /* From 1. */
	uint64_t offset_ns; /* When it began. */
	const struct recording *recording;
};

struct export_process {
	uint32_t id; /* From 1, over all sources. */
	const struct export_source *source;
	const struct process *process;
};

/* Where and when something was. */
struct export_place {
	const struct export_process *process;
	uint32_t tid; /* Or 0. */
	uint64_t start_ns, duration_ns;
};

struct export_call {
	struct export_place at;
	uint64_t id;	/* From 1, over all sources. */
	bool is_launch; /* Operations may name it. */
	const struct api_tables *api;
	const struct call *call; /* It is not merely blocked, nor the agent's own. */
	const struct stack *stack;
};

struct export_operation {
	struct export_place at;
	const struct operation *operation;
	/* Of its launch; 0 or NULL where that was not recorded. */
	uint64_t call_id;
	const char *call;
	const struct stack *stack;
};

enum gap_kind {
	GAP_OTHER_PROFILER,
	GAP_DROPPED_CALLS,
	GAP_DROPPED_OPERATIONS,
	GAP_UNTIMED_OPERATIONS,
	GAP_NO_LAST_FLUSH,
	GAP_TRIMMED,
	GAP_KINDS,
};

/* A function may be NULL, but for those from `failure` on. */
struct exporter {
	bool needs_arguments;
	int awaits; /* As for merge_wait_for: what must be known by the time of a call. */

	/* Before anything else of it. */
	void (*process)(struct exporter *self, const struct export_process *process);
	void (*thread_name)(struct exporter *self, struct export_place at, const char *name);
	void (*call)(struct exporter *self, const struct export_call *call);
	void (*operation)(struct exporter *self, const struct export_operation *operation);
	void (*span)(struct exporter *self, struct export_place at, const struct span *span);
	void (*memory)(struct exporter *self, struct export_place at, int device,
		       const struct reading *reading);
	void (*gap)(struct exporter *self, struct export_place at, enum gap_kind kind,
		    uint64_t count);

	/* These come once a source has been read to its end. */
	void (*counted)(struct exporter *self, const struct export_process *process,
			uint32_t function, uint64_t count);
	void (*site)(struct exporter *self, const struct export_process *process,
		     const struct site *site);
	void (*process_end)(struct exporter *self, const struct export_process *process);
	void (*source_end)(struct exporter *self, const struct export_source *source);

	/* After the last source. Only then are ranks and their jobs certain. */
	void (*rank)(struct exporter *self, const struct export_process *process);
	void (*finding)(struct exporter *self, struct export_place at, struct finding *finding);

	/* Once this is not 0, there is no point in reading on. It is -errno. */
	int (*failure)(const struct exporter *self);
	int (*finish)(struct exporter *self, struct error *err);
	void (*destroy)(struct exporter *self);
};

enum weight {
	WEIGHT_TIME, /* The GPU's if there is any, and else the host's. */
	WEIGHT_GPU_TIME,
	WEIGHT_HOST_TIME,
	WEIGHT_BYTES,
	WEIGHT_BYTES_AT_END,
	WEIGHTS,
};

struct export_target {
	const char *name; /* For messages. */
	int fd;
	const char *path; /* Of that, where it is a new and empty file; else NULL. */
	bool arguments;
	enum weight weight;
};

/* Each borrows the target. One that cannot start says so as its `failure`. */
struct exporter *perfetto_create(const struct export_target *target);
struct exporter *sqlite_create(const struct export_target *target);
struct exporter *folded_create(const struct export_target *target);

#endif
