#include "model/job_ranks.h"

#include <stdlib.h>

#include "base/order.h"

static int by_job_and_rank(const void *left, const void *right)
{
	const struct membership *a = left, *b = right;

	return a->job != b->job ? ORDER(a->job, b->job) : ORDER(a->rank, b->rank);
}

struct ranks_by_job ranks_of_processes(const struct process *const *processes, size_t count)
{
	struct membership *members = memory_zeroed(count + 1, sizeof(*members));
	struct ranks_by_job ranks = {0};
	size_t ranked = 0;

	for (size_t i = 0; i < count; i++)
		if (processes[i]->membership.has_rank)
			members[ranked++] = processes[i]->membership;
	qsort(members, ranked, sizeof(*members), by_job_and_rank);
	for (size_t i = 0; i < ranked; i++) {
		if (!i || members[i].job != members[i - 1].job)
			*list_push(&ranks) = (struct job_ranks){
				members[i].job, .has_other_jobs = members[i].has_other_jobs};
		rank_set_add(&ranks.items[ranks.count - 1].ranks, members[i].rank);
	}
	ranks.unranked = count - ranked;
	free(members);
	return ranks;
}

static int by_first(const void *a, const void *b)
{
	return ORDER(((const struct rank_run *)a)->first, ((const struct rank_run *)b)->first);
}

struct rank_set ranks_by_job_join(const struct ranks_by_job *ranks)
{
	LIST(struct rank_run) runs = {0};
	struct rank_set all = {0};

	for (size_t i = 0; i < ranks->count; i++)
		for (size_t j = 0; j < ranks->items[i].ranks.runs.count; j++)
			*list_push(&runs) = ranks->items[i].ranks.runs.items[j];
	if (runs.count)
		qsort(runs.items, runs.count, sizeof(*runs.items), by_first);
	for (size_t i = 0; i < runs.count; i++)
		rank_set_add_run(&all, runs.items[i].first, runs.items[i].last);
	free(runs.items);
	return all;
}

void ranks_by_job_free(struct ranks_by_job *ranks)
{
	for (size_t i = 0; i < ranks->count; i++)
		rank_set_free(&ranks->items[i].ranks);
	free(ranks->items);
}
