/* The loop that a site is in, as told by the calls and sites that recur along with it. */
#ifndef CULENS_CHECKS_CYCLE_H
#define CULENS_CHECKS_CYCLE_H

#include "checks/trend.h"
#include "model/holdings.h"

struct cycle {
	uint64_t iterations; /* Within the trend's span; 0 if nothing recurs there. */
	size_t companions;   /* Other things that recur there. */
	bool goes_on;	     /* Many of them do so well after the span. */
};

/* `own` is the beat of the site itself, or NULL. */
struct cycle cycle_during(const struct holdings *holdings, const struct trend *trend,
			  const struct beat *own);

#endif
