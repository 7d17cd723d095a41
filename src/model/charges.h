/*
 * A library's handle is charged with what was acquired inside its creation. Those calls end first,
 * so they are kept in mind for a while. A zeroed struct is empty.
 */
#ifndef CULENS_MODEL_CHARGES_H
#define CULENS_MODEL_CHARGES_H

#include "model/blocks.h"
#include "model/deed.h"

struct charges {
	struct offer *recent; /* A ring, in the order of their ends. */
	uint64_t count;
};

/* After each acquisition. */
void charges_offer(struct charges *charges, struct block *block, const struct deed *acquisition);

/* After a call that made or completed `handle`, which may be NULL. */
void charges_collect(struct charges *charges, const struct block *handle, const struct deed *deed);

/* Those that are kept in mind and still live, the oldest first, each with its thread. */
void charges_visit(const struct charges *charges,
		   void (*visit)(void *context, const struct block *block, uint32_t tid),
		   void *context);

void charges_free(struct charges *charges);

#endif
