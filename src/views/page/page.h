/* The report as one HTML page: the files of web/, around JSON that only their script reads. */
#ifndef CULENS_VIEWS_PAGE_PAGE_H
#define CULENS_VIEWS_PAGE_PAGE_H

#include "base/error.h"
#include "model/courses.h"
#include "model/launched.h"
#include "model/profile/profile.h"
#include "views/report.h"

/* All of it is finished, and there is at least one recording. */
struct page_input {
	const struct recording *recordings;
	size_t count;
	const struct verdicts *verdicts;
	const struct profile *profile;
	const struct courses *courses;
	const struct launched *launched;
	bool all;		    /* Notes too. */
	const struct error *unread; /* Why each of the other files could not be read. */
	size_t unread_count;
	const struct time_window *windows; /* The profile's, in each recording. */
};

/* Reads the source files that the stacks name. */
void page_html(struct text *out, const struct page_input *input);

extern const unsigned char page_template[];

#endif
