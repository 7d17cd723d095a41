#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

void *memory_check(void *allocated)
{
	if (!allocated) {
		fputs("culens: out of memory\n", stderr);
		abort();
	}
	return allocated;
}

void *memory_zeroed(size_t count, size_t size)
{
	return memory_check(calloc(MOST(count, 1), size));
}

void *memory_copy(const void *from, size_t size)
{
	return memcpy(memory_check(malloc(MOST(size, 1))), from, size);
}

char *memory_string(const char *from, size_t length)
{
	return memory_check(strndup(from, length));
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
	if (array && needed <= *capacity)
		return array;
	*capacity = MOST(MOST(needed, 8), *capacity * 2);
	return memory_check(reallocarray(array, *capacity, size));
}
