/*
 * The records that stay true however old they are, and that a carry repeats as they were:
 * definitions, and who ran what. Its memory follows the distinct ones. A zeroed struct is empty.
 */
#ifndef CULENS_FORMAT_STANDING_H
#define CULENS_FORMAT_STANDING_H

#include "base/map.h"
#include "base/memory.h"
#include "format/record.h"

struct standing {
	LIST(struct event *) events; /* Each owns its record. */
	struct map by_identity;
	uint64_t last_piece; /* Its identity. */
};

/* Takes any events. */
void standing_take(struct standing *standing, const struct event *events, size_t count);

/* In the order in which they first came. */
void standing_repeat(const struct standing *standing, struct event_sink to);
void standing_free(struct standing *standing);

#endif
