/*
 * Spaces out work during which no ring is drained: once a second at most, and for at most one part
 * in a hundred of the time. A zeroed struct is due.
 */
#ifndef CULENS_CLI_PACE_H
#define CULENS_CLI_PACE_H

#include <stdbool.h>

#include "base/clock.h"

#define PACE_SHORTEST_GAP SECOND
#define PACE_REST 100

struct pace {
	int64_t due_ns, began_ns, cpu_before_ns;
};

/* Returns whether the work is due. If so, pace_end follows it. */
static inline bool pace_begin(struct pace *pace)
{
	pace->began_ns = clock_ns(CLOCK_MONOTONIC);
	if (pace->began_ns < pace->due_ns)
		return false;
	pace->cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static inline void pace_end(struct pace *pace)
{
	int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - pace->cpu_before_ns;

	pace->due_ns = pace->began_ns + MOST(PACE_SHORTEST_GAP, PACE_REST * cost_ns);
}

#endif
