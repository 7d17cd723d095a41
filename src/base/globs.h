#ifndef CULENS_BASE_GLOBS_H
#define CULENS_BASE_GLOBS_H

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* Each glob ends with a NUL, and an empty one ends the list: "a*\0b*\0". */
static inline bool globs_match(const char *globs, const char *name)
{
	for (; *globs; globs += strlen(globs) + 1)
		if (!fnmatch(globs, name, 0))
			return true;
	return false;
}

#endif
