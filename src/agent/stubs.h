#ifndef CULENS_AGENT_STUBS_H
#define CULENS_AGENT_STUBS_H

#include "agent/bindings.h"

/* One for each binding, in the same order. */
extern char stubs[BINDINGS][CPU_STUB_SIZE] __attribute__((visibility("hidden")));

static inline bool is_stub(const void *address)
{
	return (uintptr_t)address - (uintptr_t)stubs < sizeof(stubs);
}

/*
 * Most of a framework's calls are the runtime's two queries about the device. Each has an entry of
 * its own, in shortcuts.c: it needs no stub, and the processor can predict where its call goes.
 */
void *shortcut_in_place_of(void *stub);

#endif
