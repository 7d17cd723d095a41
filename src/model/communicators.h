/*
 * A process's NCCL communicators, with how many collectives it has entered on each, and the last
 * few. The ranks of a communicator must enter the same ones in the same order, so a collective's
 * number means the same in all of them. A zeroed struct has none.
 */
#ifndef CULENS_MODEL_COMMUNICATORS_H
#define CULENS_MODEL_COMMUNICATORS_H

#include "base/memory.h"
#include "model/stacks.h"

#define COLLECTIVES_KEPT 64
/* Of the communicators that a process has released. */
#define RELEASED_KEPT 64

struct collective {
	struct actor actor;
	const char *operation; /* The same for functions that do the same. */
	const char *datatype;  /* Or NULL. */
	uint64_t count, bytes;
	int root; /* Or -1. */
	uint64_t ns;
};

/* Their numbers are on disk. */
enum communicator_state {
	COMMUNICATOR_JOINING, /* The call that makes it has not returned. */
	COMMUNICATOR_OPEN,
	COMMUNICATOR_CLOSED,  /* Finalised or destroyed: all its collectives have been entered. */
	COMMUNICATOR_ABORTED, /* Or revoked, or shrunk. */
};

struct communicator {
	uint64_t handle;
	/* Together, the same in every rank. The ordinal counts those made alike before it. */
	uint64_t origin;
	uint32_t ordinal;
	bool lacks_unique_id; /* Then it is known only by its size, and among a job's ranks. */
	uint32_t size, rank;  /* A size of 0 is not known, as after a split. */
	struct actor maker;
	enum communicator_state state;
	uint64_t made_ns, left_ns; /* The starts of those calls. */
	uint64_t joined_ns; /* When the first returned, as it does in all ranks at once; or 0. */

	uint64_t collectives; /* Splits count too. */
	uint64_t splits, shrinks;
	uint64_t longest_pause_ns; /* Between two collectives. */
	size_t kept;		   /* Of the latest, this many are in the ring. */
	struct collective *ring;
};

struct communicators {
	LIST(struct communicator *) list; /* In the order of their making. */
	struct map by_handle;
	size_t released;
	const char *last_call; /* The latest collective, send or receive; or NULL. */
};

/* The maker of a new one fills in all up to joined_ns, but the ordinal. Returns the copy. */
struct communicator *communicators_add(struct communicators *communicators,
				       const struct communicator *made);

/* NULL unless it is live. */
struct communicator *communicators_find(const struct communicators *communicators, uint64_t handle);

/* `is_gone`: its handle is free again. */
void communicators_leave(struct communicators *communicators, struct communicator *communicator,
			 enum communicator_state state, uint64_t ns, bool is_gone);

/* The first of the largest that were made from a rank and a size, if it has one rank there. */
const struct communicator *communicators_world(const struct communicators *communicators);

void communicators_free(struct communicators *communicators);

void communicator_enter(struct communicator *communicator, const struct collective *collective);

/* They are numbered from 1. NULL for one that is not kept, or was never entered. */
const struct collective *communicator_collective(const struct communicator *communicator,
						 uint64_t number);

#endif
