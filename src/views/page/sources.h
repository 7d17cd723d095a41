/* Lines of the program's source. A recording may name any path, and a page may be passed on. */
#ifndef CULENS_VIEWS_PAGE_SOURCES_H
#define CULENS_VIEWS_PAGE_SOURCES_H

#include "base/map.h"
#include "base/text.h"

/* A zeroed struct has read none. */
struct sources {
	int64_t recorded_ns; /* Since 1970; or 0. A later file is marked as "changed". */
	struct map files;
	size_t bytes_read;
};

/* Adds the member "source", with the lines around that one, if the file can be quoted. */
void sources_quote(struct sources *sources, struct text *out, const char *path, uint32_t line);
void sources_free(struct sources *sources);

#endif
