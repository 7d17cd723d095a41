#include "agent/known.h"

#include "agent/pages.h"

#define FIRST_ENTRIES 256
#define MOST_ENTRIES (1 << 20)

static size_t size_of(const struct known *known)
{
	return (known->mask + 1UL) * sizeof(*known->entries);
}

void known_clear(struct known *known)
{
	if (known->entries)
		pages_return(known->entries, size_of(known));
	*known = (struct known){0};
}

static void grow(struct known *known)
{
	struct known old = *known;

	*known = (struct known){.mask = old.entries ? old.mask * 2 + 1 : FIRST_ENTRIES - 1};
	known->entries = known->mask < MOST_ENTRIES ? pages_take(size_of(known)) : NULL;
	if (!known->entries)
		*known = (struct known){0};
	for (uint32_t at = 0; known->entries && old.entries && at <= old.mask; at++)
		known_add(known, old.entries[at].hash, old.entries[at].key);
	known_clear(&old);
}

uint64_t known_add(struct known *known, uint64_t hash, uint64_t key)
{
	if (key && known->count >= known->mask / 2)
		grow(known);
	if (key && known->entries) {
		*known_probe(known, hash) = (struct known_entry){hash, key};
		known->count++;
	}
	return key;
}
