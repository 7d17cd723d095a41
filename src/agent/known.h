/* What a thread has already defined: a map from a hash that is cheap to compute to a key. */
#ifndef CULENS_AGENT_KNOWN_H
#define CULENS_AGENT_KNOWN_H

#include <stdint.h>

#include "base/macros.h"

/* It starts small, since each page that a lookup may touch costs a miss in the TLB. */
struct known {
	struct known_entry {
		uint64_t hash, key;
	} * entries;
	uint32_t mask, count;
};

#define KNOWN_IN_A_LINE 4

static ALWAYS_INLINE uint32_t known_line(const struct known *known, uint64_t hash)
{
	return hash >> 32 & known->mask & -KNOWN_IN_A_LINE;
}

static ALWAYS_INLINE struct known_entry *known_probe(const struct known *known, uint64_t hash)
{
	uint32_t at = known_line(known, hash);

	while (unlikely(known->entries[at].hash != hash) && known->entries[at].key)
		at = (at + 1) & known->mask;
	return &known->entries[at];
}

/* 0 if there is none. */
static ALWAYS_INLINE uint64_t known_find(const struct known *known, uint64_t hash)
{
	const struct known_entry *line;
	uint64_t key = 0;

	if (unlikely(!known->count))
		return 0;
	/* With no branch, which would be mispredicted only once the line had come. */
	line = &known->entries[known_line(known, hash)];
	UNROLLED
	for (int i = 0; i < KNOWN_IN_A_LINE; i++)
		key |= line[i].key & -(uint64_t)(line[i].hash == hash);
	return likely(key) ? key : known_probe(known, hash)->key;
}

/* Returns the key, and does nothing with 0. It may forget this entry, or all of them. */
uint64_t known_add(struct known *known, uint64_t hash, uint64_t key);
void known_clear(struct known *known);

#endif
