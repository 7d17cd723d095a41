/* What each of a process's live descriptors holds. A zeroed struct is empty. */
#ifndef CULENS_MODEL_DESCRIPTORS_H
#define CULENS_MODEL_DESCRIPTORS_H

#include "base/map.h"
#include "model/work.h"

struct descriptor {
	const struct api_type *type; /* Of its handle. */
	bool is_stray;
	struct settings settings;
	struct shape shape;
	/* The rest is the backend API's. */
	struct work *work; /* Or NULL. */
	bool is_operation;
	uint64_t identity; /* A hash of all that went into it, but for addresses and handles. */
};

struct descriptors {
	struct map by_handle;
	/* The latest whose creation was not recorded. Nor will their end be, so the oldest go. */
	LIST(uint64_t) strays;
	size_t oldest_stray;
};

/* Takes a successful call of a function that is flagged API_DESCRIBES. */
void descriptors_learn(struct descriptors *descriptors, const struct api_tables *api,
		       const struct value *arguments);

/*
 * Links each handle that a call is given to what it holds, until the next call is learnt from; and
 * reads the scalars whose type only that can tell.
 */
void descriptors_link(const struct descriptors *descriptors, const struct api_tables *api,
		      struct values *values);

void descriptors_free(struct descriptors *descriptors);

#endif
