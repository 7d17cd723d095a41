#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"

#define BLOCK_SIZE (32 * KIB)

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
	total = ROUND_UP(MOST(total, 1), 8);
	if (total > BLOCK_SIZE / 8)
		return add_block(arena, total);
	if (total > arena->left) {
		arena->next = add_block(arena, BLOCK_SIZE);
		arena->left = BLOCK_SIZE;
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
