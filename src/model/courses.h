/*
 * Who held each account's memory over time. A slice of the run stands for its fullest moment, so
 * the sites of one slice add up, and one slice is the peak. Slices double as the run goes on.
 */
#ifndef CULENS_MODEL_COURSES_H
#define CULENS_MODEL_COURSES_H

#include "model/holdings.h"

#define COURSE_SLICES 512

struct course_slice {
	uint64_t change;	/* Its moment is just after that change to the account. */
	struct reading reading; /* Then; but the total is the highest in the slice. */
};

struct course {
	const struct holdings *holdings;
	const struct account *account;
	uint64_t start_ns, slice_ns;
	LIST(struct course_slice) slices;
	struct course_slice latest;
};

struct courses;

struct courses *courses_create(void);

/* For any number of ledgers. */
struct holdings_observer courses_observer(struct courses *courses);

/* Once those are finished: each course runs on to the end of its process. */
void courses_finish(struct courses *courses);

/* NULL where the account has none in the span that was asked for. */
const struct course *courses_find(const struct courses *courses, const struct account *account);

/* The most bytes that the site ever held. */
uint64_t courses_most(const struct courses *courses, const struct site *site);

/* Adds what the site held to `bytes`, which has a number for each slice of its account. */
void courses_add_site(const struct courses *courses, const struct site *site, uint64_t *bytes);
void courses_destroy(struct courses *courses);

#endif
