#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t major, uint64_t minor)
{
	uint64_t mixed = (major * 0xff51afd7ed558ccd ^ minor) * 0x9e3779b97f4a7c15;

	return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32 & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. The map is never more than half full. */
static struct map_entry *probe(const struct map *map, uint64_t major, uint64_t minor)
{
	for (size_t at = home_of(map, major, minor);; at = (at + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[at];

		if (!entry->value || (entry->major == major && entry->minor == minor))
			return entry;
	}
}

void *map_get(const struct map *map, uint64_t major, uint64_t minor)
{
	return map->count ? probe(map, major, minor)->value : NULL;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->entries = memory_zeroed(map->capacity, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].value)
			*probe(map, old.entries[i].major, old.entries[i].minor) = old.entries[i];
	free(old.entries);
}

void *map_put(struct map *map, uint64_t major, uint64_t minor, void *value)
{
	struct map_entry *entry;
	void *old;

	if (map->count * 2 >= map->capacity)
		grow(map);
	entry = probe(map, major, minor);
	old = entry->value;
	map->count += !old;
	*entry = (struct map_entry){major, minor, value};
	return old;
}

void *map_get_or_add(struct map *map, uint64_t major, uint64_t minor, size_t size)
{
	void *value = map_get(map, major, minor);

	if (!value) {
		value = memory_zeroed(1, size);
		map_put(map, major, minor, value);
	}
	return value;
}

void *map_remove(struct map *map, uint64_t major, uint64_t minor)
{
	void *old = map_get(map, major, minor);
	size_t mask = map->capacity - 1, hole;

	if (!old)
		return NULL;
	/* Close the hole with later entries that a probe would no longer reach. */
	hole = probe(map, major, minor) - map->entries;
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		size_t home = home_of(map, map->entries[at].major, map->entries[at].minor);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
	return old;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void map_free(struct map *map, void (*release)(void *))
{
	for (size_t i = 0; release && i < map->capacity; i++)
		if (map->entries[i].value)
			release(map->entries[i].value);
	free(map->entries);
	*map = (struct map){0};
}
