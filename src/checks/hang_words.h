/* What hang.c has found out, and how a finding says it. */
#ifndef CULENS_CHECKS_HANG_WORDS_H
#define CULENS_CHECKS_HANG_WORDS_H

#include "checks/finding.h"
#include "checks/lateness.h"

/* What is wrong in one communicator. */
struct trouble {
	const struct meeting *meeting;
	uint64_t difference; /* The number of the collective; or 0, where ranks are only late. */
	struct waiting wait;
};

/* Who is blamed for a trouble. */
struct charge {
	struct rank_set blamed, others;
	LIST(const struct attendee *) attendees; /* The blamed. */
	const struct attendee *other;
	enum lateness lateness;
	bool is_tied;
};

/* What it entered where the ranks differ; or NULL. */
static inline const struct collective *trouble_collective(const struct trouble *trouble,
							  const struct attendee *attendee)
{
	return communicator_collective(attendee->communicator, trouble->difference);
}

/* Where the others wait; or else where the communicator was made. */
void hang_set_site(struct finding *finding, const struct trouble *trouble,
		   const struct charge *charge);

/* Gives it its message, its evidence and its advice. */
void hang_describe(struct finding *finding, const struct trouble *trouble,
		   const struct charge *charge, bool is_a_cycle);

/* "collective 4 of a communicator of 8 ranks (...), which ranks 0-6 entered 9 s ago" */
void hang_describe_awaited(struct text *out, const struct trouble *trouble,
			   const struct charge *charge);

#endif
