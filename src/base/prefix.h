/* How a string begins. */
#ifndef CULENS_BASE_PREFIX_H
#define CULENS_BASE_PREFIX_H

#include <stdbool.h>

/* Calls nothing, since the agent asks while it is still looking for libc's functions. */
static inline bool starts_with(const char *string, const char *prefix)
{
	for (; *prefix; string++, prefix++)
		if (*string != *prefix)
			return false;
	return true;
}

#endif
