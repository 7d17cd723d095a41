#ifndef CULENS_BASE_GLOBS_H
#define CULENS_BASE_GLOBS_H

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

static inline bool glob_ends_may_match(char in_glob, char in_name)
{
	return in_glob == in_name || strchr("*?[]\\", in_glob);
}

/* Each glob ends with a NUL, and an empty one ends the list: "a*\0b*\0". */
static inline bool globs_match(const char *globs, const char *name)
{
	const char *last = name + strlen(name) - !!*name;

	/* fnmatch is slow, and most globs fail at one end. */
	for (size_t length; (length = strlen(globs)); globs += length + 1)
		if (glob_ends_may_match(*globs, *name) &&
		    glob_ends_may_match(globs[length - 1], *last) && !fnmatch(globs, name, 0))
			return true;
	return false;
}

#endif
