/* The versions whose frames the agent can read. `culens doctor` shares this with it. */
#ifndef CULENS_AGENT_INTERPRETERS_H
#define CULENS_AGENT_INTERPRETERS_H

#include <stdbool.h>

#include "base/prefix.h"

/* Of Python 3: the first and the last row in python_layout.c. */
#define PYTHON_OLDEST_MINOR 9
#define PYTHON_NEWEST_MINOR 14

#define JULIA_VERSIONS "1.10 to 1.12"

static inline bool julia_is_known(const char *version)
{
	return starts_with(version, "1.10.") || starts_with(version, "1.11.") ||
	       starts_with(version, "1.12.");
}

#endif
