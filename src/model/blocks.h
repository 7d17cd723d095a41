/*
 * Each thing that a process holds, by its address or handle; and for a while those that it has
 * released, so that a second release can be explained. A zeroed struct with holdings is empty.
 */
#ifndef CULENS_MODEL_BLOCKS_H
#define CULENS_MODEL_BLOCKS_H

#include "model/holdings.h"

enum block_state {
	BLOCK_UNUSED,
	BLOCK_LIVE,
	BLOCK_RELEASED,
	BLOCK_ABANDONED,
};

struct block {
	struct block *next;
	uint64_t value, bytes;
	struct site *site;
	uint64_t acquired_ns;
	union {
		uint64_t serial; /* Among its site's. */
		uint64_t extent; /* Of a mapping. */
	};
	uint64_t owner; /* Its context; or for a mapping, its allocation. */
	uint32_t references;
	uint8_t state, space;
	bool reused, remembered;
	union {
		struct site *charged_to; /* While it is live, or NULL. */
		struct actor released_by;
	};
};

/*
 * A table of its own, and no map: the heap has millions of blocks, and here those that lie side by
 * side have neighbouring buckets, which saves a cache miss for each.
 */
struct blocks {
	struct holdings *holdings;
	struct block **buckets;
	size_t bucket_count;
	LIST(struct block *) slabs;
	struct block *unused;
	LIST(struct block *) remembered;
	size_t oldest;
};

/* In any state. */
struct block *blocks_find(const struct blocks *blocks, enum kind kind, uint64_t value);

static inline struct block *blocks_find_live(const struct blocks *blocks, enum kind kind,
					     uint64_t value)
{
	struct block *block = blocks_find(blocks, kind, value);

	return block && block->state == BLOCK_LIVE ? block : NULL;
}

/* The live block that has this address inside it. Looks at every one. */
const struct block *blocks_around(const struct blocks *blocks, uint64_t address);

/* Calls `visit` for each live block that was acquired at that time or later. Looks at every one. */
void blocks_visit_since(const struct blocks *blocks, uint64_t ns,
			void (*visit)(void *context, const struct block *block), void *context);

/* Likewise for each that is live or abandoned. */
void blocks_visit_unreleased(const struct blocks *blocks,
			     void (*visit)(void *context, const struct block *block),
			     void *context);

/* Takes one of those, which its site has counted already. */
void blocks_resume(struct blocks *blocks, const struct block *from);

/* One that has the value already is taken to be released: its release is late, or was lost. */
struct block *blocks_acquire(struct blocks *blocks, struct site *site, uint64_t value,
			     uint64_t bytes, uint64_t ns, bool replaces);

/* Drops a reference, in a call that began at `ns`. The block may be NULL. */
void blocks_release(struct blocks *blocks, struct block *block, struct actor actor, uint64_t ns);

/* All that goes with this context. */
void blocks_abandon(struct blocks *blocks, uint64_t context, struct actor actor);

/* A call has been handed this value. */
void blocks_note_use(struct blocks *blocks, enum kind kind, uint64_t value);

void blocks_free(struct blocks *blocks);

#endif
