/* A process's place in a job, and how a launcher's variables tell it. A zeroed struct is none. */
#ifndef CULENS_MODEL_RANK_H
#define CULENS_MODEL_RANK_H

#include <stdbool.h>

#include "format/launch.h"

#define RANK_LIMIT (1 << 20)

struct rank {
	const char *launcher; /* What told it; or NULL. */
	uint32_t number;
	uint32_t size; /* Of the job; or 0. */
	uint32_t restart;
	char job[LAUNCH_MAX_VALUE + 1]; /* The launcher's name for it, which may be empty. */
	uint64_t key;			/* The same in all ranks and restarts of a job. */
	bool is_inherited;		/* The recorder has the same. */
	bool is_doubtful;		/* A batch script or a shell would have the same. */
	bool is_from_nccl;
};

/* Strings as in struct launch_variables. The last ends within the size. */
struct variables {
	const char *bytes;
	size_t size;
};

/* By the innermost launcher. `outer` are those of the recorder. */
struct rank rank_from_variables(struct variables own, struct variables outer);

/* Of this process. */
struct rank rank_from_environment(void);

static inline bool rank_may_have_others(const struct rank *rank)
{
	return rank->launcher && rank->size != 1;
}

/* Whether there are others to tell it from. */
static inline bool rank_is_known(const struct rank *rank)
{
	return rank_may_have_others(rank) && !rank->is_doubtful;
}

#endif
