#ifndef CULENS_AGENT_STUBS_H
#define CULENS_AGENT_STUBS_H

#include "agent/bindings.h"

/*
 * Most of a framework's calls are the runtime's two queries about the device. What is exported for
 * them is code of their own, in shortcuts.c: that saves a jump, and the processor can predict where
 * its call goes.
 */
#define OWN_ENTRIES(X) X(cuCtxGetDevice) X(cuCtxGetDevice_v2) X(cuDevicePrimaryCtxGetState)
#define DECLARE_OWN_ENTRY(name) cpu_narrow_function enter_##name;
OWN_ENTRIES(DECLARE_OWN_ENTRY)

/* What the program calls to reach a binding. */
void *stub_of(const struct binding *binding);
bool is_stub(const void *address);

#endif
