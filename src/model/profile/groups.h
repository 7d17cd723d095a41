/*
 * NVTX ranges and marks by name, with the device's work that was launched inside each. Names that
 * differ only in their numbers become one, as "step #", once there are many of them. A zeroed
 * struct is empty.
 */
#ifndef CULENS_MODEL_PROFILE_GROUPS_H
#define CULENS_MODEL_PROFILE_GROUPS_H

#include "base/memory.h"
#include "model/profile/spans.h"

struct group {
	char *domain, *name;
	bool is_mark;
	uint64_t count, host_ns;
	uint64_t operations, gpu_ns; /* Of inner ranges too. */

	struct group *pattern; /* NULL for a pattern itself, and for a name without a number. */
	uint32_t spellings;    /* Of a pattern. */
	const void *counted_for;
};

/* Ranges that were open together, which is what a launch is charged to. */
struct nest {
	struct nest *outer;
	struct group *group;
	uint64_t operations, gpu_ns;
};

struct groups {
	LIST(struct group *) list; /* Once finished, the most GPU time first. */
	struct map by_name, nests;
};

/* NULL where none is open. */
struct nest *groups_nest(struct groups *groups, struct span *within, size_t count);
void groups_count(struct groups *groups, struct span *span);
void groups_finish(struct groups *groups);
void groups_free(struct groups *groups);

#endif
