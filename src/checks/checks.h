/* Runs every rule over recordings. */
#ifndef CULENS_CHECKS_CHECKS_H
#define CULENS_CHECKS_CHECKS_H

#include "checks/suppressions.h"

struct check_options {
	bool all_leaks; /* One-off survivors are warnings. */
	struct suppressions suppressions;
};

/* A zeroed struct is empty. Findings borrow from the models. */
struct verdicts {
	struct findings findings;
	uint64_t suppressed;
};

/* The model is finished, and has holdings. `damaged`: part of its file could not be read. */
void checks_run(struct verdicts *verdicts, const struct model *model, bool damaged,
		const struct check_options *options);

/* After the last model: puts the findings into words, and those that matter most first. */
void checks_finish(struct verdicts *verdicts);

#endif
