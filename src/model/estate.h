/* All that a running process holds, one by one, and what each call and hook does to it. */
#ifndef CULENS_MODEL_ESTATE_H
#define CULENS_MODEL_ESTATE_H

#include "model/blocks.h"
#include "model/charges.h"
#include "model/contexts.h"
#include "model/graphs.h"
#include "model/mappings.h"
#include "model/searches.h"

struct estate {
	struct holdings holdings;
	/* Apart, so that the heap's millions neither slow nor push out the driver's. */
	struct blocks of_driver, of_hooks;
	struct mappings mappings;
	struct contexts contexts;
	struct graphs graphs;
	struct charges charges;
	struct descriptors descriptors;
	struct searches searches;
	struct watch *watch; /* NULL once it is closed. */
	struct map bad_frees_by_stack;
	uint64_t bad_free_count;
	uint64_t ended_context; /* By the latest deed that succeeded; or 0. */
	uint32_t moving_a_file; /* A thread whose mremap is of no anonymous memory, or 0. */
	bool closed;

	/* A release that looks bad, but whose result is not known. Only a crash confirms it. */
	struct deed suspect;
};

struct estate *estate_create(uint64_t since_ns);

/* That of the thread's current context. */
int estate_device(const struct estate *estate, uint32_t tid);

/* `result` is the name of the call's, or NULL for a success. */
void estate_apply(struct estate *estate, const struct deed *deed, const char *result);

/* Takes an ACQUIRE or a RELEASE record. */
void estate_apply_block(struct estate *estate, const struct event *event,
			const struct stack *stack);

/* The name that the sites of a hook have, if this is one; or NULL. */
const char *estate_hook_named(const char *name);

/* Lets go of all but the holdings. */
void estate_close(struct estate *estate, bool crashed);
void estate_destroy(void *estate);

#endif
