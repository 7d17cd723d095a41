/* The members of a static library, as GNU and BSD ar write it. */
#ifndef CULENS_PARAMS_ARCHIVE_H
#define CULENS_PARAMS_ARCHIVE_H

#include "params/binary/input.h"

struct archive {
	struct input input;
	bool is_thin; /* Its members are files of their own, and their names are paths. */
	uint64_t at;
	struct text long_names;

	/* The latest member. */
	struct text name;
	struct input contents; /* Unless it is thin. */
};

/* False unless the input, which begins with `head`, is one. Then nothing needs freeing. */
bool archive_open(const struct input *input, const char *head, size_t size, struct archive *out);

/* 1 for a member and 0 at the end. One that is cut short is given, and the next call fails. */
int archive_next(struct archive *archive, struct error *err);
void archive_close(struct archive *archive);

#endif
