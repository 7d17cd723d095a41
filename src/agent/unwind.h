/* Walks the calling thread's native stack. No lock, allocation, descriptor or system call. */
#ifndef CULENS_AGENT_UNWIND_H
#define CULENS_AGENT_UNWIND_H

#include "agent/python.h"
#include "base/x86_64.h"

/* From `start` outwards, without the agent's own frames. Returns how many. */
size_t unwind(struct cpu_frame start, struct native_frame *frames, size_t limit);

/* For when an address may come to hold other code. */
void unwind_forget_all(void);

#endif
