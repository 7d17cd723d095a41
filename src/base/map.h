/* A hash map from a pair of numbers to a pointer that is not NULL. A zeroed struct is empty. */
#ifndef CULENS_BASE_MAP_H
#define CULENS_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t major, minor;
	void *value;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t major, uint64_t minor);

/* If the key has none, its value becomes `size` zeroed bytes. */
void *map_get_or_add(struct map *map, uint64_t major, uint64_t minor, size_t size);

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, uint64_t major, uint64_t minor, void *value);
void *map_remove(struct map *map, uint64_t major, uint64_t minor);

/* In no sure order. The map must not change meanwhile. */
#define MAP_FOR_EACH(entry, map)                                                                   \
	for (const struct map_entry *(entry) = map_next(map, NULL); (entry);                       \
	     (entry) = map_next(map, entry))

static inline const struct map_entry *map_next(const struct map *map, const struct map_entry *after)
{
	for (size_t i = after ? after - map->entries + 1 : 0; i < map->capacity; i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}

/* Empties it, and keeps its room. */
void map_clear(struct map *map);

/* `release` gets each value, and may be NULL. */
void map_free(struct map *map, void (*release)(void *));

#endif
