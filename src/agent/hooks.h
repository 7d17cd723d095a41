/* What some functions need besides being recorded. They leave errno to the real one. */
#ifndef CULENS_AGENT_HOOKS_H
#define CULENS_AGENT_HOOKS_H

#include "agent/bindings.h"

/* Makes the call, whose arguments have been recorded as the program gave them. */
int hooks_call(const struct binding *binding, void *real, struct cpu_arguments *arguments);

/* Once it is recorded. */
void hooks_after(const struct api_function *function, const struct cpu_arguments *arguments,
		 int result);

#endif
