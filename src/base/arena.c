#include "base/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"

#define BLOCK_SIZE (32 * KIB)
/* The largest piece that shares a block. Also the first block: each kernel may have an arena. */
#define SMALL_SIZE (BLOCK_SIZE / 8)

/* Under AddressSanitizer each piece is a block of its own, so that a step past its end is seen. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define SHARES_BLOCKS false
#else
#define SHARES_BLOCKS true
#endif

struct arena_block {
	struct arena_block *older;
	char bytes[];
};

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = memory_zeroed(1, sizeof(*block) + size);

	block->older = arena->blocks;
	arena->blocks = block;
	return block->bytes;
}

void *arena_take(struct arena *arena, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
		memory_check(NULL);
	if (!SHARES_BLOCKS)
		return add_block(arena, total);
	total = ROUND_UP(MOST(total, 1), 8);
	if (total > SMALL_SIZE)
		return add_block(arena, total);
	if (total > arena->left) {
		arena->left = arena->blocks ? BLOCK_SIZE : SMALL_SIZE;
		arena->next = add_block(arena, arena->left);
	}
	arena->left -= total;
	arena->next += total;
	return arena->next - total;
}

char *arena_bytes(struct arena *arena, const char *from, size_t length)
{
	return memcpy(arena_take(arena, length + 1, 1), from, length);
}

char *arena_string(struct arena *arena, const char *from)
{
	return from ? arena_bytes(arena, from, strlen(from)) : NULL;
}

char *arena_format(struct arena *arena, const char *pattern, ...)
{
	va_list arguments;
	char *made, *kept;

	va_start(arguments, pattern);
	if (vasprintf(&made, pattern, arguments) < 0)
		made = NULL;
	va_end(arguments);
	kept = arena_string(arena, memory_check(made));
	free(made);
	return kept;
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **end = &other->blocks;

	while (*end)
		end = &(*end)->older;
	*end = arena->blocks;
	arena->blocks = other->blocks;
	*other = (struct arena){0};
}

void arena_free(struct arena *arena)
{
	for (struct arena_block *block = arena->blocks, *older; block; block = older) {
		older = block->older;
		free(block);
	}
	*arena = (struct arena){0};
}
