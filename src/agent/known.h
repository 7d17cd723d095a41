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

static ALWAYS_INLINE struct known_entry *known_probe(const struct known *known, uint64_t hash)
{
	uint32_t at = hash >> 32 & known->mask;

	while (unlikely(known->entries[at].hash != hash) && known->entries[at].key)
		at = (at + 1) & known->mask;
	return &known->entries[at];
}

/* 0 if there is none. */
static ALWAYS_INLINE uint64_t known_find(const struct known *known, uint64_t hash)
{
	return likely(known->count) ? known_probe(known, hash)->key : 0;
}

/* Returns the key, and does nothing with 0. It may forget this entry, or all of them. */
uint64_t known_add(struct known *known, uint64_t hash, uint64_t key);
void known_clear(struct known *known);

#endif
