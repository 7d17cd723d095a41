#include "model/incidents/branches.h"

#include <stdlib.h>

#define MAX_BRANCHES 32

/* For each branch, how many of its jobs come before. */
struct clock {
	uint32_t jobs[MAX_BRANCHES];
};

struct branch {
	uint64_t stream;
	struct clock clock;
	struct submission last;
};

static struct branch *find_branch(const struct branches *branches, uint64_t stream)
{
	for (size_t i = 0; i < branches->list.count; i++)
		if (branches->list.items[i].stream == stream)
			return &branches->list.items[i];
	return NULL;
}

/* NULL where there are too many. */
static struct branch *branch_of(struct branches *branches, uint64_t stream)
{
	struct branch *branch = find_branch(branches, stream);

	if (branch || branches->list.count == MAX_BRANCHES)
		return branch;
	*list_push(&branches->list) = (struct branch){.stream = stream};
	return &branches->list.items[branches->list.count - 1];
}

void branches_add_job(struct branches *branches, uint64_t stream, const struct submission *job)
{
	struct branch *branch = branch_of(branches, stream);

	if (branch) {
		branch->clock.jobs[branch - branches->list.items]++;
		branch->last = *job;
	}
}

void branches_record(struct branches *branches, uint64_t stream, uint64_t event)
{
	const struct branch *branch = branch_of(branches, stream);

	if (branch)
		*(struct clock *)map_get_or_add(&branches->events, event, 0, sizeof(struct clock)) =
			branch->clock;
}

void branches_wait(struct branches *branches, uint64_t stream, uint64_t event)
{
	const struct clock *recorded = map_get(&branches->events, event, 0);
	struct branch *branch = branch_of(branches, stream);

	for (size_t i = 0; recorded && branch && i < branches->list.count; i++)
		branch->clock.jobs[i] = MOST(branch->clock.jobs[i], recorded->jobs[i]);
}

const struct submission *branches_unjoined(const struct branches *branches, uint64_t origin)
{
	const struct branch *trunk = find_branch(branches, origin);

	/* With too many, a join may have gone through one that is not followed. */
	for (size_t i = 0; branches->list.count < MAX_BRANCHES && i < branches->list.count; i++)
		if ((trunk ? trunk->clock.jobs[i] : 0) < branches->list.items[i].clock.jobs[i])
			return &branches->list.items[i].last;
	return NULL;
}

void branches_free(struct branches *branches)
{
	free(branches->list.items);
	map_free(&branches->events, free);
}
