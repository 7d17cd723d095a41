/* Where the time went, for a terminal and as JSON. The profile is finished. */
#ifndef CULENS_VIEWS_PROFILE_H
#define CULENS_VIEWS_PROFILE_H

#include "model/profile/profile.h"
#include "views/report.h"

void profile_text(struct text *out, const struct profile *profile,
		  const struct recording *recordings, bool all, bool colour);

/* The members of an object that is open. */
void profile_json_members(struct text *out, const struct profile *profile,
			  const struct recording *recordings);
void profile_json(struct text *out, const struct profile *profile,
		  const struct recording *recordings);

/* Of those, a kernel's from "in_graphs" on. */
void kernel_time_json(struct text *out, const struct kernel_time *kernel);

/* Sentences about GPU times that are lacking, each on a line of its own after the prefix. */
void profile_notices(struct text *out, const char *prefix, const struct profile *profile);

#endif
