/* An output that takes the place of an earlier file only once it is whole. One at a time. */
#ifndef CULENS_CLI_REPLACEMENT_H
#define CULENS_CLI_REPLACEMENT_H

#include <stdbool.h>

#include "base/error.h"

struct replacement {
	const char *name;
	int fd;
	char *draft, *final; /* Paths; NULL for a stream, which is written as it is. */
};

/* Whether that is "-", or names standard output, a pipe or a device. */
bool replacement_is_stream(const char *path);

/* Never of a recording. If it succeeds, one of the other two must follow. */
int replacement_open(struct replacement *out, const char *path, struct error *err);
int replacement_commit(struct replacement *replacement, struct error *err);
void replacement_discard(struct replacement *replacement);

#endif
