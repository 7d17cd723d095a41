/*
 * The backend API has no search: a tuner executes one graph's plans in turn, on the same buffers.
 * That does harm where they read their output, unless it is then rewritten or freed unread.
 */
#ifndef CULENS_MODEL_TUNINGS_H
#define CULENS_MODEL_TUNINGS_H

#include "model/descriptors.h"
#include "model/footprint.h"
#include "model/holdings.h"

/* A plan on the buffers of a variant pack. */
struct execution {
	const struct descriptor *plan;		  /* It has work. */
	uint64_t addresses[SETTING_MAX_ELEMENTS]; /* Of each operand; 0 where it is not known. */
	struct actor actor;
	int device;
};

/* A zeroed struct with holdings is empty. */
struct tunings {
	struct holdings *holdings;
	LIST(struct tuning *) list;
};

/* Returns whether it only goes on with a tuning, and so neither uses nor rewrites its output. */
bool tunings_continue(struct tunings *tunings, const struct execution *execution);

/* Starts one, if the plan reads its output. */
void tunings_begin(struct tunings *tunings, const struct execution *execution);

void tunings_read(struct tunings *tunings, const struct footprint *footprint);
void tunings_write(struct tunings *tunings, const struct footprint *footprint);

#define ANY_ADDRESS UINT64_MAX

/* Something may have read or written there, for that reason. */
void tunings_doubt(struct tunings *tunings, uint64_t address, const char *reason);

/* Those that are left have kept their sums. */
void tunings_finish(struct tunings *tunings);

#endif
