/* One program in one process. An exec starts another with the same pid. */
#ifndef CULENS_MODEL_PROCESS_H
#define CULENS_MODEL_PROCESS_H

#include <signal.h>

#include "model/communicators.h"
#include "model/descriptors.h"
#include "model/handles.h"
#include "model/holdings.h"
#include "model/last_calls.h"
#include "model/logs.h"
#include "model/rank.h"
#include "model/refusals.h"

/* Words, each ended by a NUL. */
struct words {
	char *bytes;
	size_t size;
};

/* The rank that a process is shown as: its own, until jobs_of has seen the others. */
struct membership {
	bool has_rank;
	uint32_t rank;
	uint32_t job; /* Its number; or 0. */
	bool has_other_jobs;
};

struct process {
	int pid, parent;
	struct words command;
	struct words title; /* The latest that it has given itself, or empty. */
	uint64_t start_ns, end_ns;
	bool ended;	     /* Else the recording does not say how. */
	bool ended_abruptly; /* By _exit, which runs no destructor. */
	enum ending ending;
	int status;
	uint64_t calls, dropped;
	uint64_t in_calls_ns, last_call_ns; /* Of all its threads; and the end of the latest. */
	struct rank rank;
	struct rank launchers_rank; /* While NCCL's stands in for it. */
	struct membership membership;
	struct communicators communicators;
	bool has_ranges;
	int64_t unrecorded_descriptors;	 /* Counted creations, less counted destructions. */
	const struct holdings *holdings; /* NULL unless the model keeps them. */
	struct verbose_logs logs;
	struct refusals refusals;
	struct last_calls last_calls; /* Kept along with holdings, unless it ends in good order. */

	/* These serve to decode calls, and last only while the process does. */
	struct map kernels;
	struct map code; /* Of modules, libraries and kernels, by handle: each is a uint64_t key. */
	struct handles handles;
	struct descriptors descriptors;
};

static inline void process_count_call(struct process *process, const struct event *call)
{
	process->calls++;
	process->in_calls_ns += call->record->depth ? 0 : call->duration_ns;
	process->last_call_ns = call->start_ns + call->duration_ns;
}

/* What to show it as. */
static inline struct words process_title(const struct process *process)
{
	return process->title.size ? process->title : process->command;
}

/* With --host, NVTX or marks, others are recorded too. */
static inline bool process_used_cuda(const struct process *process)
{
	const struct holdings *holdings = process->holdings;

	return process->calls || (holdings && holdings->now.by[BY_CALLS]) ||
	       !(process->has_ranges || (holdings && holdings->has_heap));
}

/* By a signal, as far as is known. */
static inline bool process_died(const struct process *process)
{
	return process->ended &&
	       (process->ending == ENDING_KILLED || process->ending == ENDING_UNKNOWN);
}

/*
 * By a signal with which users and launchers end a job, or with the status that its handler gives;
 * or by one that is not known.
 */
static inline bool ending_is_a_stop(enum ending ending, int status)
{
	int base = ending == ENDING_EXITED ? 128 : 0;

	return ending == ENDING_UNKNOWN ||
	       ((ending == ENDING_KILLED || ending == ENDING_EXITED) &&
		(status == base + SIGTERM || status == base + SIGINT || status == base + SIGHUP));
}

/* Else it may have gone on after its recording. */
static inline bool process_has_end(const struct process *process)
{
	return process->ended && process->ending != ENDING_RUNNING;
}

static inline bool process_left_by_itself(const struct process *process)
{
	return process->ended &&
	       (process->ending == ENDING_EXITED || process->ending == ENDING_EXEC);
}

/* The strings of a record, from the `skip`th on. */
struct words words_from(const struct record *record, int skip);

void process_set_rank(struct process *process, struct rank rank);

/* The first communicator in which it has that rank of that size; or NULL. */
const struct communicator *process_communicator_as(const struct process *process,
						   const struct rank *rank);

/*
 * Once it has joined a communicator: one that is larger than its launcher's job tells its rank,
 * unless another bears the launcher out.
 */
void process_rank_by_nccl(struct process *process);

void process_define_kernel(struct process *process, const struct record *record);

void process_load_code(struct process *process, const struct record_loaded *loaded);

/* The key of the code that a kernel came from, which may be 0; or NULL if that is not known. */
static inline const uint64_t *process_code_of(const struct process *process,
					      const struct kernel *kernel)
{
	return map_get(&process->code, kernel->handle, 0);
}

/* Fills in kernels, descriptors and handles' numbers, and learns from a call that has succeeded. */
void process_name_values(struct process *process, const struct api_tables *api,
			 struct values *values, const struct event *event, bool succeeded);

void process_forget_objects(struct process *process);
void process_destroy(struct process *process);

#endif
