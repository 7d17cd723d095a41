/*
 * Which of a process's sites keep acquiring. `leak` and `growth` share this, since a site gets one
 * verdict. docs/thresholds.md gives the reasons for its thresholds.
 */
#ifndef CULENS_CHECKS_SURVEY_H
#define CULENS_CHECKS_SURVEY_H

#include "checks/finding.h"

enum verdict {
	VERDICT_NONE,
	VERDICT_LEAK,
	VERDICT_GROWTH,
	VERDICT_FOLDED,	 /* It only follows from another site's. */
	VERDICT_CHARGED, /* It is part of a library's handle, whose finding has its bytes. */
};

struct judged {
	const struct site *site;
	enum verdict verdict;
	struct rate rate;
	uint64_t shown, all; /* Hashes of its path. */
	bool in_driver;	     /* It is the driver's or a library's own use of the heap. */
};

struct survey {
	const struct model *model;
	const struct process *process;
	const struct holdings *holdings;
	const struct verbose_logs *logs;
	const struct refusals *refusals;
	const struct layouts *layouts;
	bool exited;	    /* Normally, and all that came before is known. */
	bool has_torn_down; /* And not by _exit: what it still holds, it will never release. */
	/* It has exited in any way, or asks: it chose this moment, and was cut off in nothing. */
	bool is_at_rest;
	bool skips_heap;
	LIST(struct judged) sites; /* Those that hold anything, or have a verdict. */
};

/* The caller sets all but the last field, and frees the list. */
void survey_sites(struct survey *survey);

/* The start of a finding about that site. */
struct finding finding_of_site(const struct judged *judged, enum rule rule, struct amount amount);

#endif
