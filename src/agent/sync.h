/* --sync: a launch returns once its work has finished, so that a fault is that launch's result. */
#ifndef CULENS_AGENT_SYNC_H
#define CULENS_AGENT_SYNC_H

#include "agent/bindings.h"

/* Whether it is on, and the function launches a kernel or a graph. */
bool sync_applies_to(enum api_row function);

/* For such a call that has succeeded and is still open. Returns its result, and keeps errno. */
int sync_await(struct ring_call *launch, const struct binding *binding);

#endif
