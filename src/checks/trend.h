/* Whether an amount keeps rising: what is never given back grows, and does not slow down. */
#ifndef CULENS_CHECKS_TREND_H
#define CULENS_CHECKS_TREND_H

#include "model/history.h"

struct trend {
	enum measure measure;
	double from, to;    /* The span that was judged, in that measure. */
	struct height rise; /* Over the span but for its first fifth, which is for warming up. */
	double halves[2];   /* Of the count's rise. */
	bool in_count, in_bytes; /* Whether each rises steadily. */
	bool even; /* The count's parts differ by no more than rounding would make them. */
};

/* What a rise is of the whole span's. */
#define TREND_SHARE 0.8

/* How long a process may take to end, giving memory back and acquiring none. */
#define LONGEST_EXIT (2.0 * SECOND)

struct trend trend_between(const struct history *history, enum measure measure, double from,
			   double to);

/*
 * If a count stood still beyond its warm-up and then rose evenly, narrows or widens the trend to
 * the part of that rise which the windows show whole, and returns true.
 */
bool trend_from_onset(const struct history *history, struct trend *trend);

/* Whether its bytes rise in a few steps at an even pace, which can fall unevenly among its parts.
 */
bool trend_has_stairs(const struct history *history, const struct trend *trend);

#endif
