/* What some functions need besides being recorded. Both keep errno. */
#ifndef CULENS_AGENT_HOOKS_H
#define CULENS_AGENT_HOOKS_H

#include "api/tables.h"
#include "base/x86_64.h"

void hooks_before(const struct api_function *function, struct cpu_arguments *arguments);
void hooks_after(const struct api_function *function, const struct cpu_arguments *arguments,
		 int result);

#endif
