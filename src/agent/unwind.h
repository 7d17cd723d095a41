/* Walks the calling thread's native stack. Once warm, it takes no lock and makes no system call. */
#ifndef CULENS_AGENT_UNWIND_H
#define CULENS_AGENT_UNWIND_H

#include "agent/python.h"
#include "base/x86_64.h"

/*
 * From `start` outwards, without the agent's own frames; and after the first `unthinned`, without
 * those of the interpreter and of installed libraries. Where that is less than the limit, a
 * recursion gives each of its frames once, and Julia's compiler ends the stack. Returns how many.
 */
size_t unwind(struct cpu_frame start, struct native_frame *frames, size_t limit, size_t unthinned);

/* The first of those frames, which is where the link leads unless that is the agent's. */
struct native_frame unwind_caller(const struct cpu_link *link);

/* Whether it takes more than offsets to get past this frame, as it does for a signal's. */
bool unwind_is_irregular(uintptr_t resume);

/* The start of the function that this returns into, or NULL. */
const void *unwind_function_at(uintptr_t resume);

/* For when an address may come to hold other code. */
void unwind_forget_all(void);

#endif
