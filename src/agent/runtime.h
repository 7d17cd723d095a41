/*
 * The CUDA runtime, where it is a shared library. Its calls are only watched: one is recorded if it
 * fails and no call failed inside it, and the others leave no trace.
 */
#ifndef CULENS_AGENT_RUNTIME_H
#define CULENS_AGENT_RUNTIME_H

#include "agent/bindings.h"

/* What to hand the program in place of `real`, which may be NULL. */
void *runtime_stub_for(enum api_row function, void *real);

/* For when a copy of the runtime may come or go. */
void runtime_unbind(void);

#endif
