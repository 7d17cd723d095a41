/* Many small allocations that are freed together. A zeroed struct is empty. For one thread. */
#ifndef CULENS_BASE_ARENA_H
#define CULENS_BASE_ARENA_H

#include <stddef.h>

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

/* Zeroed, and aligned to 8 bytes. */
void *arena_take(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

/* A copy of `length` bytes, with a NUL after them. */
char *arena_bytes(struct arena *arena, const char *from, size_t length)
	__attribute__((returns_nonnull));

/* NULL for NULL. */
char *arena_string(struct arena *arena, const char *from);
char *arena_format(struct arena *arena, const char *pattern, ...) PRINTF_LIKE(2);

/* What was taken from `other` now lasts as long as `arena` does, and `other` is empty. */
void arena_adopt(struct arena *arena, struct arena *other);
void arena_free(struct arena *arena);

#endif
