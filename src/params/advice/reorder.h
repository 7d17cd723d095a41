/* What is saved by declaring parameters and fields in the order of their alignments. */
#ifndef CULENS_PARAMS_REORDER_H
#define CULENS_PARAMS_REORDER_H

#include "params/limit.h"

struct reordered_type {
	const char *name;  /* Its own, or else its field's; or NULL. */
	uint64_t from, to; /* Its size, with the types within it reordered too. */
	uint64_t gain;	   /* By its own order, in all its copies. */
};

/* The caller frees types.items. */
struct reordering {
	uint64_t size, saves;
	bool changes_params;
	LIST(struct reordered_type) types; /* The greatest gain first. */
};

/*
 * Parameters go from the most aligned to the least. So do members, or after base classes the
 * other way. Unions, and structs with bitfields or shared bytes stay as they are.
 */
struct reordering reorder(const struct signature *kernel, const struct limit *limit);

#endif
