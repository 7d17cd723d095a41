/*
 * Where the time went in one recording or several, on the host and on the device. Its memory
 * follows kernels, lines, ranges and devices, never the number of calls.
 */
#ifndef CULENS_MODEL_PROFILE_PROFILE_H
#define CULENS_MODEL_PROFILE_PROFILE_H

#include "model/model.h"
#include "model/profile/groups.h"
#include "model/profile/spread.h"
#include "model/profile/usage.h"

/* Calls and ranges count with their part in it, and the device's work by its start. */
struct time_window {
	uint64_t from_ns, until_ns;
};

#define WHOLE_RUN ((struct time_window){0, UINT64_MAX})

struct kernel_time {
	char *name, *symbol;
	struct spread spread;
	bool is_of_nccl;
	uint64_t replayed; /* How many of them were in a graph. */
};

struct copy_time {
	enum work_kind kind;
	const char *from, *to; /* Kinds of memory. A memset has no `from`. */
	uint64_t count, bytes, ns;
};

struct call_time {
	const char *name;
	uint64_t count, ns; /* With the calls inside it. */
};

/* All stacks that lead to one line. A call inside another that has a stack counts for that one. */
struct line_time {
	const struct stack *stack; /* One of them; or NULL. */
	const char *call;	   /* Where it spent longest. */
	uint64_t calls, host_ns;
	uint64_t operations, gpu_ns;
	const char *wait_call; /* Where it waited longest, if it did. */
	uint64_t waits, wait_ns;
};

struct process_time {
	const struct process *process; /* Once its recording has ended. */
	size_t recording;
	uint32_t image;
	bool left_out;
	bool timed;   /* CUPTI was started. */
	bool flushed; /* And gave all that it had, in the end. */
	uint64_t starting_ns;
	uint64_t dropped, untimed; /* Operations. */
	uint64_t crowded_out;	   /* Ranges. */
	bool has_gap;		   /* Another profiler had CUPTI. */
	uint64_t gap_start_ns, gap_end_ns;
	uint64_t first_ns, last_ns; /* Of its calls. */
	uint64_t calls, counted, launches, other_records;
	uint64_t computing_ns; /* In kernels but NCCL's, which also wait for other ranks. */
};

struct device_time {
	const struct process_time *owner;
	int device;
	struct usage usage;
};

/* Once it is finished, each list has the most time first; lines go by the host's. */
struct profile {
	struct time_window window; /* That was asked for, here or of the latest recording. */
	bool wanted_gpu_times;	   /* Some recording was made to have them. */
	LIST(struct process_time *) processes;
	LIST(struct device_time *) devices;
	LIST(struct kernel_time *) kernels;
	LIST(struct copy_time *) copies;
	LIST(struct call_time *) calls;
	LIST(struct line_time *) lines;
	struct groups groups;
	size_t recordings; /* That have ended. */
	uint64_t kernel_count, kernel_ns;
	uint64_t operations, unlinked; /* The latter have no launch. */

	struct profile_work *work;
};

/* `pids` is borrowed. */
struct profile *profile_create(struct time_window window, struct ids pids);

/*
 * Starts on a recording, whose events the sink takes in the order of the file. The model is given
 * them too, and must outlive the profile.
 */
struct event_sink profile_begin(struct profile *profile, const struct model *model);

/* Once that model is finished. */
void profile_end(struct profile *profile);

/* After the last recording. */
void profile_finish(struct profile *profile);
void profile_destroy(struct profile *profile);

#endif
