/* Code that came in a package, and so is not where the user will look for a leak. */
#ifndef CULENS_AGENT_INSTALLED_H
#define CULENS_AGENT_INSTALLED_H

#include <string.h>
#include <sys/auxv.h>

#include "agent/objects.h"
#include "base/macros.h"

/* The loader's name for the program itself is "". */
static inline bool path_is_installed(const char *path)
{
	static const char *const starts[] = {"/usr/lib",	"/usr/bin/", "/usr/sbin/",
					     "/usr/local/cuda", "/lib/",     "/lib64/",
					     "/bin/",		"/sbin/"};
	static const char *const parts[] = {"-packages/", "/nvidia/", "conda", "/envs/"};

	if (!*path && getauxval(AT_EXECFN))
		path = (const char *)getauxval(AT_EXECFN);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(path, parts[i]))
			return true;
	return false;
}

#endif
