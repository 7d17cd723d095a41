/* Compiles several sources at once. */
#ifndef CULENS_PARAMS_SOURCE_BATCH_H
#define CULENS_PARAMS_SOURCE_BATCH_H

#include "params/binary/read.h"

/* The caller sets the path and zeroes the rest, which is then as from params_read_source. */
struct source {
	const char *path;
	struct catalog found;
	struct error err;
	int rc;
};

typedef LIST(struct source) source_list;

/* Progress is counted in sources. The process must have no other thread. */
void source_batch_read(source_list *sources, char *const *flags,
		       const struct read_options *options);

#endif
