/* The addresses that the stand-in hands out. Callers take turns: nothing here locks. */
#ifndef CULENS_STANDIN_ARENA_H
#define CULENS_STANDIN_ARENA_H

#include "standin/state.h"

/* Bits, so that a function can name all the types that it frees. */
enum block_type {
	DEVICE_BLOCK = 1,
	MANAGED_BLOCK = 2,
	PINNED_BLOCK = 4,
	POOL_BLOCK = 8,
	GRAPH_BLOCK = 16,
	IMPORTED_BLOCK = 32,
	RESERVATION = 64,
};

struct block {
	CUdeviceptr start;
	size_t size;	      /* 0 while the addresses are free. */
	struct object *owner; /* A pool, the context that it goes with, or NULL. */
	struct block *next_free;
	uint32_t serial; /* Tells it from earlier blocks at the same address. */
	uint32_t
		holds; /* Graph nodes that name it. They keep its addresses while it is not live. */
	enum block_type type;
	CUdevice device;
	bool live;
};

/*
 * Sets only `start` and `size`. The start is a multiple of the size rounded up to a power of two,
 * or of 2 MiB if that is less. NULL if the addresses have run out.
 */
struct block *arena_take(size_t size);
void arena_give_back(struct block *block);

/* NULL if the address is in no block. */
struct block *arena_find(CUdeviceptr address);
void arena_visit(void (*visit)(struct block *block, void *data), void *data);

#endif
