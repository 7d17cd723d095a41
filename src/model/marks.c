#include "model/marks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/holdings.h"

static void close_span(struct holdings *holdings)
{
	struct marks *marks = &holdings->marks;

	marks->stage = SPAN_CLOSED;
	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];
		struct amount held = site_unreleased(site);

		if (site->span == marks->span && held.count)
			*list_push(&marks->remainders) = (struct remainder){site, held, held};
	}
}

void marks_add(struct holdings *holdings, struct span_names names, const char *name)
{
	struct marks *marks = &holdings->marks;

	if (marks->latest.count < MARKS_REMEMBERED)
		list_push(&marks->latest);
	marks->latest.items[marks->count++ % MARKS_REMEMBERED] =
		(struct mark){hash_string(0, name), holdings->now};
	if (marks->span != SPAN_OF_ITS_OWN &&
	    span_after_mark(SPAN_AHEAD, names, name) == SPAN_OPEN) {
		marks->span = SPAN_OF_ITS_OWN;
		marks->stage = SPAN_OPEN;
		marks->remainders.count = 0;
	} else if (marks->span == SPAN_OF_ITS_OWN && marks->stage == SPAN_OPEN &&
		   span_after_mark(SPAN_OPEN, names, name) == SPAN_CLOSED) {
		close_span(holdings);
	}
}

void marks_follow_others(struct holdings *holdings, enum span_stage stage)
{
	struct marks *marks = &holdings->marks;

	if (stage == SPAN_OPEN && marks->span == SPAN_NONE) {
		marks->span = SPAN_OF_OTHERS;
		marks->stage = SPAN_OPEN;
	} else if (stage == SPAN_CLOSED && marks->span == SPAN_OF_OTHERS &&
		   marks->stage == SPAN_OPEN) {
		close_span(holdings);
	}
}

void marks_bid_farewell(struct holdings *holdings)
{
	struct marks *marks = &holdings->marks;

	marks_finish(holdings);
	for (size_t i = 0; !marks->bade_farewell && i < marks->remainders.count; i++)
		marks->remainders.items[i].at_farewell =
			site_unreleased(marks->remainders.items[i].site);
	marks->bade_farewell = true;
}

void marks_finish(struct holdings *holdings)
{
	if (holdings->marks.stage == SPAN_OPEN)
		close_span(holdings);
}

struct amount remainder_at_end(const struct marks *marks, const struct remainder *remainder)
{
	return marks->bade_farewell ? remainder->at_farewell : site_unreleased(remainder->site);
}

const struct moment *marks_find(const struct marks *marks, const char *name)
{
	uint64_t hash = hash_string(0, name);

	for (uint64_t back = 1; back <= marks->latest.count; back++) {
		const struct mark *mark =
			&marks->latest.items[(marks->count - back) % MARKS_REMEMBERED];

		if (mark->name == hash)
			return &mark->at;
	}
	return NULL;
}

void marks_free(struct marks *marks)
{
	free(marks->latest.items);
	free(marks->remainders.items);
}
