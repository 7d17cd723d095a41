/* What the files that hand out memory share. */
#ifndef CULENS_STANDIN_MEMORY_H
#define CULENS_STANDIN_MEMORY_H

#include "standin/arena.h"

/* Makes a block like `wanted`, which has no start yet. A GRAPH_BLOCK is not live at first. */
CUresult memory_allocate(CUdeviceptr *out, struct block wanted);

/* Fails unless a live block of one of those types starts there. */
CUresult memory_release(CUdeviceptr start, unsigned types);
void memory_release_all_of(struct object *context);

/* A copy of the live block, or of the accessible mapping. Its size is 0 if there is none. */
struct block memory_around(CUdeviceptr address);
bool memory_is_live(CUdeviceptr address, size_t size);

/* Likewise, but it does not look into reservations. */
struct block memory_block_around(CUdeviceptr address);
struct block mapping_around(CUdeviceptr address);

/* False if no graph's allocation starts there. */
bool graph_memory_hold(CUdeviceptr start);
void graph_memory_drop(CUdeviceptr start);

/* Makes a block that is held live. One that is live already is an error, unless `auto_free`. */
CUresult graph_memory_back(CUdeviceptr start, bool auto_free);

/* Changes how much of the pool is in use. Only growth can fail. */
CUresult pool_resize(struct object *pool, int64_t change);

#endif
