/* The general path, which can record any call: open it, make it, publish it, close it. */
#ifndef CULENS_AGENT_CALL_H
#define CULENS_AGENT_CALL_H

#include "agent/bindings.h"

int call_general(struct binding *binding, struct cpu_arguments *arguments, uint16_t flags);
int call_general_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
			struct binding *binding);

/* Where a shortcut rejoins it, after the real function. Both return the result. */
int call_finish_counted(struct ring_call *call, int result);
int call_finish_recorded(struct ring_call *call, uint64_t end, int result);

/* Records a call that has already failed, and that was never open. */
void call_record_failure(enum api_row row, const struct cpu_arguments *arguments, int result);

/* Whether the driver has a function that the agent wants for itself. Looks only once. */
bool call_own_is_possible(enum api_row function);

/* A call of the agent's own. It fails, and that is all, if the driver lacks the function. */
int call_own(enum api_row function, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

/* The same, into the copy of a library that has `other` in it. */
int call_own_beside(const void *other, enum api_row function, uint64_t a, uint64_t b, uint64_t c);

#endif
