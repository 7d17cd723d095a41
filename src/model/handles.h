/*
 * Short names for one process's handles: the nth stream to appear is stream#n. The driver reuses
 * addresses, so a handle that is acquired again gets a new number. A zeroed struct is empty.
 */
#ifndef CULENS_MODEL_HANDLES_H
#define CULENS_MODEL_HANDLES_H

#include <stdbool.h>

#include "base/map.h"
#include "base/memory.h"

struct handle {
	uint32_t family; /* The name of its type, in the tables. */
	uint64_t value;
};

struct handles {
	struct map entries;
	struct map last_numbers;
	/* Released handles keep their names for a while, so that a late use is recognised. */
	LIST(struct handle) released;
	size_t oldest_released;
};

/* Its number in a call that began at start_ns; 0 if it has none. */
uint64_t handles_find(const struct handles *handles, struct handle handle, uint64_t start_ns);

/* Gives it the next number. It stays the old one for calls that began before since_ns. */
uint64_t handles_acquire(struct handles *handles, struct handle handle, uint64_t since_ns);

void handles_release(struct handles *handles, struct handle handle, uint64_t start_ns);
void handles_free(struct handles *handles);

#endif
