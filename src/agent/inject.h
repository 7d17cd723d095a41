/* --inject: chosen calls return an error, and are not made. The process must be attached. */
#ifndef CULENS_AGENT_INJECT_H
#define CULENS_AGENT_INJECT_H

#include "agent/bindings.h"

bool inject_applies_to(enum api_row function);

/* Counts a call. Returns the result that it is to have, or 0 if it is to be made. */
int inject_next(enum api_row function);

#endif
