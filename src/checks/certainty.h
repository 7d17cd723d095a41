/*
 * Looks at a run again and again, and picks out each finding once, when it has become certain.
 * docs/thresholds.md says when that is. A zeroed struct has not looked yet.
 */
#ifndef CULENS_CHECKS_CERTAINTY_H
#define CULENS_CHECKS_CERTAINTY_H

#include "checks/checks.h"

struct certainty {
	struct map suspicions; /* By a finding's identity. */
	LIST(struct suspicion *) told;
	uint64_t looks;
	struct map ended_at; /* By process: the look that first saw it ended, as a pointer. */
	uint64_t progress;   /* At the last look: the sum of its processes' clocks. */
	bool is_waiting;     /* For a finding that time alone may make certain. */
};

/* Puts in the empty `verdicts` up to `most` that have become certain since the last look. */
void certainty_look(struct certainty *certainty, struct verdicts *verdicts,
		    const struct model *model, const struct check_options *options, uint64_t now_ns,
		    size_t most);

/* Whether a look has picked out that finding, with the rule and the severity that it has now. */
bool certainty_has_told(const struct certainty *certainty, const struct finding *finding);

/* Calls `retract` for each that was picked out and that the final verdicts do not bear out. */
void certainty_review(const struct certainty *certainty, const struct verdicts *final,
		      void (*retract)(void *context, enum rule rule, const struct stack *stack),
		      void *context);
void certainty_free(struct certainty *certainty);

#endif
