/* A process's contexts, and which each thread has made current. A zeroed struct has none. */
#ifndef CULENS_MODEL_CONTEXTS_H
#define CULENS_MODEL_CONTEXTS_H

#include "model/deed.h"

struct context {
	uint64_t handle;
	int device;
	uint64_t retains;
};

/* Pushes that are never popped lose the oldest entries. */
#define CONTEXT_STACK_DEPTH 16

struct context_stack {
	uint64_t depth;
	uint64_t handles[CONTEXT_STACK_DEPTH];
};

struct contexts {
	struct map by_handle, primary_by_device, by_thread;
	int latest_device; /* Stands in where a thread's context is not known. */
};

/* Takes any of the actions on contexts. Returns a context that has thereby ended, or 0. */
uint64_t contexts_apply(struct contexts *contexts, const struct deed *deed);

uint64_t contexts_current(const struct contexts *contexts, uint32_t tid);
int contexts_device(const struct contexts *contexts, uint64_t context);
void contexts_forget_thread(struct contexts *contexts, uint32_t tid);
void contexts_free(struct contexts *contexts);

#endif
