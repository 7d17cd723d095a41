/* Runs every rule over recordings. */
#ifndef CULENS_CHECKS_CHECKS_H
#define CULENS_CHECKS_CHECKS_H

#include "checks/roll.h"
#include "checks/suppressions.h"

/* Which sites are judged, for `leak` and `growth`. */
enum sites_judged {
	SITES_ALL,
	SITES_BUT_HEAP, /* The heap's can take seconds. */
	SITES_NONE,
};

struct check_options {
	enum sites_judged sites;
	/* The program has asked: what would be a leak if it ended now is growth. */
	bool is_asked;
	uint64_t failed_since_ns; /* If not 0: only failures, and those that have occurred since. */
	bool all_leaks;		  /* One-off survivors are warnings. */
	struct suppressions suppressions;
};

/* A zeroed struct is empty. Findings borrow from the models. */
struct verdicts {
	struct findings findings;
	uint64_t suppressed;
	struct roll roll; /* Empty but after checks_run_all. */
};

/* The model has holdings. `damaged`: part of its file could not be read. */
void checks_run(struct verdicts *verdicts, const struct model *model, bool damaged,
		const struct check_options *options);

/* The same, for one of its processes. */
void checks_run_on(struct verdicts *verdicts, const struct model *model,
		   const struct process *process, bool damaged,
		   const struct check_options *options);

/* After the last model: puts the findings into words, and those that matter most first. */
void checks_finish(struct verdicts *verdicts);

/* All of the above for finished recordings, whose ranks it also compares. */
struct verdicts checks_run_all(const struct recording *recordings, size_t count,
			       const struct check_options *options);
void verdicts_free(struct verdicts *verdicts);

#endif
