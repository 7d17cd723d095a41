/* One copy of each symbol and plain type, since a library repeats them for every target. */
#ifndef CULENS_PARAMS_POOL_H
#define CULENS_PARAMS_POOL_H

#include "base/map.h"
#include "params/layout.h"

/* A zeroed struct is empty. For one thread. What it gives must outlast it, and is in `arena`. */
struct pool {
	struct map strings, types;
};

/* The bytes have no NUL among them. */
const char *pool_string(struct pool *pool, struct arena *arena, const char *bytes, size_t length);

/* `like` is finished and has no fields. Its name and element are constant, or from this pool. */
const struct layout_type *pool_type(struct pool *pool, struct arena *arena,
				    const struct layout_type *like);
void pool_free(struct pool *pool);

#endif
