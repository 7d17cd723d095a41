/* The ranks of some processes, job by job. */
#ifndef CULENS_MODEL_JOB_RANKS_H
#define CULENS_MODEL_JOB_RANKS_H

#include "model/process.h"
#include "model/rank_set.h"

/* The first two are as in struct membership. */
struct job_ranks {
	uint32_t job;
	bool has_other_jobs;
	struct rank_set ranks;
};

struct ranks_by_job {
	struct job_ranks *items;
	size_t count, capacity;
	size_t unranked; /* Processes. */
};

struct ranks_by_job ranks_of_processes(const struct process *const *processes, size_t count);

/* Whatever their jobs. */
struct rank_set ranks_by_job_join(const struct ranks_by_job *ranks);
void ranks_by_job_free(struct ranks_by_job *ranks);

#endif
