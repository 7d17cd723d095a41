/* What a copy or a memset touches. */
#ifndef CULENS_MODEL_INCIDENTS_TRANSFERS_H
#define CULENS_MODEL_INCIDENTS_TRANSFERS_H

#include "model/incidents/watcher.h"

/* From its first byte to its last, gaps included. */
struct extent {
	uint64_t address, bytes;
	bool is_written;
	bool is_of_host; /* By the call's own word. */
};

struct extents {
	size_t count;
	struct extent items[2];
};

/* Leaves out arrays, and what has no bytes. */
struct extents transfer_extents(const struct seen_call *call);

/* Of a struct that describes a copy or a memset, as a graph's node has. It may be any value. */
struct extents transfer_extents_of(const struct api_tables *api, const struct value *fields);

#endif
