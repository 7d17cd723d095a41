#include "model/rank_set.h"

#include <stdlib.h>

#define MOST_RUNS 12

void rank_set_add_run(struct rank_set *set, uint32_t first, uint32_t last)
{
	size_t runs = set->runs.count;

	if (runs && first <= set->runs.items[runs - 1].last + 1) {
		struct rank_run *latest = &set->runs.items[runs - 1];

		set->count += last - LEAST(latest->last, last);
		latest->last = MOST(latest->last, last);
	} else {
		set->count += last - first + 1;
		*list_push(&set->runs) = (struct rank_run){first, last};
	}
}

void rank_set_add(struct rank_set *set, uint32_t rank)
{
	rank_set_add_run(set, rank, rank);
}

void rank_set_text(struct text *out, const struct rank_set *set)
{
	size_t shown = 0;

	text_add(out, set->count == 1 ? "rank" : "ranks");
	for (size_t i = 0; i < LEAST(set->runs.count, MOST_RUNS); i++) {
		struct rank_run run = set->runs.items[i];

		text_format(out, "%s %u", i ? "," : "", run.first);
		if (run.last > run.first)
			text_format(out, "-%u", run.last);
		shown += run.last - run.first + 1;
	}
	if (shown < set->count)
		text_format(out, " and %zu more", set->count - shown);
}

void rank_set_free(struct rank_set *set)
{
	free(set->runs.items);
	*set = (struct rank_set){0};
}
