/* What bounds a process's use of a device, and what measuring that has cost it. */
#ifndef CULENS_CHECKS_BOTTLENECK_H
#define CULENS_CHECKS_BOTTLENECK_H

#include "base/text.h"
#include "model/profile/profile.h"

enum bound {
	BOUND_BY_GPU,
	BOUND_BY_LAUNCHES,
	BOUND_BY_SYNC,
	BOUND_BY_PAGEABLE,
	BOUND_BY_HOST,
	BOUNDS,
	BOUND_UNKNOWN = BOUNDS, /* There was too little work to tell. */
};

/* It is judged without the warm-up, in which kernels are still running for the first time. */
struct bottleneck {
	enum bound bound;
	uint64_t start_ns, end_ns;
	struct usage_slice sum;
	uint64_t ns[BOUNDS]; /* These add up to that time. */
};

struct bottleneck bottleneck_of(const struct usage *usage);

/* As in JSON: "launches". */
const char *bound_name(enum bound bound);

/* "bound by launches" */
const char *bound_phrase(enum bound bound);

/* The numbers behind it, in one sentence. */
void bottleneck_explain(struct text *out, const struct bottleneck *bottleneck);

/* Or NULL. */
const char *bottleneck_fix(const struct bottleneck *bottleneck);

/* An estimate of the host's time that culens and CUPTI took, in all processes. */
struct own_cost {
	uint64_t least_ns, most_ns;
	uint64_t span_ns;     /* From each one's first call to its last, added up. */
	uint64_t starting_ns; /* Measured, and not part of the estimate. */
};

struct own_cost own_cost_of(const struct profile *profile);

#endif
