/*
 * The addresses that the driver has given a process: those that it holds, and for a while those
 * that it has freed. No two overlap. A zeroed struct has none.
 */
#ifndef CULENS_MODEL_INCIDENTS_REGIONS_H
#define CULENS_MODEL_INCIDENTS_REGIONS_H

#include "model/deed.h"

struct region {
	uint64_t from, to;
	enum kind kind;
	uint64_t context;
	struct actor acquired_by;
	struct actor released_by; /* With no call while it is live. */
	uint32_t holders;
	uint64_t pool;	/* Where the call named one. */
	bool is_pooled; /* Its pool keeps its addresses, even once it is freed. */
	struct region *older, *newer;
};

struct region_set {
	void *tree;
	struct region *oldest, *newest;
	size_t count;
	uint64_t from, to; /* They all lie within these. */
};

struct regions {
	struct region_set live, freed;
	uint64_t changes;
	bool has_unsized; /* Memory was imported, and where it ends is not known. */
};

/* Takes any deed. One that a capture took is about a graph's memory, which is never freed here. */
void regions_apply(struct regions *regions, const struct deed *deed, uint64_t context,
		   bool is_captured);

void regions_end_context(struct regions *regions, uint64_t context, struct actor actor);

struct region *region_set_search(const struct region_set *set, uint64_t address);

/* The one with that address in it, or NULL. Most words are no address, and are told at once. */
static inline struct region *region_at(const struct region_set *set, uint64_t address)
{
	return address - set->from < set->to - set->from ? region_set_search(set, address) : NULL;
}

/* A region that is held stays readable after the regions have forgotten it. */
static inline struct region *region_hold(struct region *region)
{
	region->holders++;
	return region;
}

void region_drop(struct region *region);
void regions_free(struct regions *regions);

#endif
