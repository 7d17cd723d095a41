/* Kernels in the order of how much of their limits they take. */
#ifndef CULENS_PARAMS_RANKING_H
#define CULENS_PARAMS_RANKING_H

#include "base/map.h"
#include "params/limit.h"

struct ranked {
	const struct signature *kernel; /* One that is typed, if any is. */
	struct limit limit;
	LIST(const struct signature *) folded; /* All that it stands for, if the ranking folds. */
};

/* Zeroed but for `folds`, it is empty. It borrows the signatures. */
struct ranking {
	bool folds; /* A kernel's targets that have one layout and one limit become one entry. */
	LIST(struct ranked) list;
	size_t kernels, kernels_over; /* Distinct ones, whatever their targets. */
	struct map entries, seen;
};

void ranking_add(struct ranking *ranking, const struct signature *kernel);

/* The fullest first. Nothing may be added after. */
void ranking_sort(struct ranking *ranking);
void ranking_free(struct ranking *ranking);

#endif
