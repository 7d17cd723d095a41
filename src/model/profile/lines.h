/* Time by line. Frames get their names late, so it is kept by stack until a recording's end. */
#ifndef CULENS_MODEL_PROFILE_LINES_H
#define CULENS_MODEL_PROFILE_LINES_H

#include "model/profile/profile.h"

/* A zeroed struct is empty. */
struct line_times {
	struct map by_stack, by_line, by_call;
};

/* To add to, until the next line_times_settle. */
struct line_time *line_times_at(struct line_times *lines, uint64_t stack, uint32_t function);

/* Moves what a recording's stacks have to their lines, and adds any new line to the profile. */
void line_times_settle(struct line_times *lines, const struct model *model,
		       struct profile *profile);
void line_times_free(struct line_times *lines);

#endif
