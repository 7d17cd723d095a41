/* Whether code came in a package, by the name that the loader has for it. */
#ifndef CULENS_AGENT_INSTALLED_H
#define CULENS_AGENT_INSTALLED_H

#include <sys/auxv.h>

#include "agent/objects.h"
#include "base/installed.h"

/* The program's own name is "". */
static inline bool loaded_path_is_installed(const char *path)
{
	if (!*path && getauxval(AT_EXECFN))
		path = (const char *)getauxval(AT_EXECFN);
	return path_is_installed(path);
}

#endif
