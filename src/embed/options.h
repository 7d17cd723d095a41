#ifndef CULENS_EMBED_OPTIONS_H
#define CULENS_EMBED_OPTIONS_H

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

/* The size that a struct had while `field` was its last. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))
/* Anything larger is a `size` that was never set. */
#define SIZE_PLAUSIBLE 4096

/*
 * Copies a size-prefixed struct, or NULL, from a caller that may be older or newer than we are.
 * What the caller lacks is 0; what we lack must be 0, or we would be ignoring a request.
 */
static inline int options_copy(void *ours, size_t size, size_t first_size, const void *theirs)
{
	size_t given;

	memset(ours, 0, size);
	if (!theirs)
		return 0;
	memcpy(&given, theirs, sizeof(given));
	if (given < first_size || given > SIZE_PLAUSIBLE)
		return -EINVAL;
	for (size_t i = size; i < given; i++)
		if (((const char *)theirs)[i])
			return -E2BIG;
	memcpy(ours, theirs, LEAST(size, given));
	return 0;
}

#endif
