#ifndef CULENS_AGENT_CALL_H
#define CULENS_AGENT_CALL_H

#include "agent/bindings.h"

/* Where the stubs go. */
int call_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
		struct binding *binding);
int call_wide(struct binding *binding, struct cpu_arguments *arguments);

/* A call of the agent's own. It fails, and that is all, if the driver lacks the function. */
int call_own(enum api_row function, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

#endif
