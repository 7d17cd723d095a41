#include "params/binary/pool.h"

#include "base/hash.h"

const char *pool_string(struct pool *pool, struct arena *arena, const char *bytes, size_t length)
{
	uint64_t hash = hash_bytes(0, bytes, length);
	char *kept = map_get(&pool->strings, hash, length);

	if (!kept || memcmp(kept, bytes, length) != 0) {
		kept = arena_bytes(arena, bytes, length);
		map_put(&pool->strings, hash, length, kept);
	}
	return kept;
}

const struct layout_type *pool_type(struct pool *pool, struct arena *arena,
				    const struct layout_type *like)
{
	/* A name tells the size and the element, so a type that has one is known by it. */
	uint64_t major = like->name ? (uintptr_t)like->name : like->size;
	uint64_t minor = (uint64_t)like->align << 32 | like->kind << 1 | !like->name;
	struct layout_type *kept = map_get(&pool->types, major, minor);

	if (!kept) {
		kept = arena_take(arena, 1, sizeof(*kept));
		*kept = *like;
		map_put(&pool->types, major, minor, kept);
	}
	return kept;
}

void pool_free(struct pool *pool)
{
	map_free(&pool->strings, NULL);
	map_free(&pool->types, NULL);
}
