#include "checks/cycle.h"

#include <stdlib.h>

#include "base/order.h"
#include "base/real.h"

#define FEWEST_REPEATS 4
/* Spans that differ by less are those of one loop, entered and left at different points. */
#define SAME_SPAN 0.2

struct poll {
	const struct trend *trend;
	const struct beat *own;
	LIST(uint64_t) votes;
	size_t companions, continuing;
};

static void consider(struct poll *poll, const struct beat *beat)
{
	const struct trend *trend = poll->trend;
	double first = (double)beat->first.by[trend->measure];
	double last = (double)beat->last.by[trend->measure];
	double span = trend->to - trend->from, share;

	if (beat->count < FEWEST_REPEATS ||
	    LEAST(last, trend->to) - MOST(first, trend->from) < span / 2)
		return;
	share = span / (last - first);
	if (share > 1 - SAME_SPAN && share < 1 + SAME_SPAN)
		share = 1;
	if ((double)beat->count * share < FEWEST_REPEATS)
		return;
	if (beat != poll->own || trend->even)
		*list_push(&poll->votes) = real_to_whole((double)beat->count * share + 0.5);
	poll->companions += beat != poll->own;
	poll->continuing += last > trend->to + span * SAME_SPAN;
}

static int ascending(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Most things in a loop happen once each time round. In a tie, the outer loop has it. */
static uint64_t commonest(uint64_t *votes, size_t count)
{
	uint64_t best = 0;

	if (count)
		qsort(votes, count, sizeof(*votes), ascending);
	for (size_t i = 0, run = 0, longest = 0; i < count; i++) {
		run = i && votes[i] == votes[i - 1] ? run + 1 : 1;
		if (run > longest) {
			longest = run;
			best = votes[i];
		}
	}
	return best;
}

struct cycle cycle_during(const struct holdings *holdings, const struct trend *trend,
			  const struct beat *own)
{
	struct poll poll = {.trend = trend, .own = own};
	struct cycle cycle;

	for (size_t i = 0; i < holdings->beats.capacity; i++)
		if (holdings->beats.entries[i].value)
			consider(&poll, holdings->beats.entries[i].value);
	/* The heap has too many inner loops to be asked. */
	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];

		if (!site_is_of_heap(site) || &site->history.beat == own)
			consider(&poll, &site->history.beat);
	}
	cycle = (struct cycle){commonest(poll.votes.items, poll.votes.count), poll.companions,
			       poll.continuing * 2 > poll.companions};
	free(poll.votes.items);
	return cycle;
}
