/* The bytes that algorithm searches have overwritten, until something rewrites or frees them. */
#ifndef CULENS_MODEL_SEARCHES_H
#define CULENS_MODEL_SEARCHES_H

#include "model/access.h"
#include "model/blocks.h"
#include "model/graphs.h"
#include "model/tunings.h"

/* A zeroed struct with its pointers is empty. */
struct searches {
	struct holdings *holdings;
	const struct blocks *of_driver, *of_hooks;
	const struct graphs *graphs;
	LIST(struct search *) list;
	struct tunings tunings;
	/* By thread: the times of the last call whose effects are known. Those in it add nothing.
	 */
	struct map known_calls;
};

/* Until then, only a search or a plan need be applied. */
static inline bool searches_any(const struct searches *searches)
{
	return searches->list.count || searches->tunings.list.count;
}

/* Takes a call that has succeeded. */
void searches_apply(struct searches *searches, const struct access *access);

/*
 * Takes the same sort of call where it has failed, or is blocked. The calls in a blocked one come
 * before its own record.
 */
void searches_pass_over(struct searches *searches, const struct event *event);

/* `params` is NULL for a graph, and for a kernel whose parameters are not known. */
void searches_launch(struct searches *searches, const struct event *event,
		     const struct capture *params);

/* That memory has been freed. */
void searches_forget(struct searches *searches, uint64_t address, uint64_t size);

/* All of it has. */
void searches_finish(struct searches *searches);

#endif
