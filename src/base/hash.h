/* 64-bit hashes that are good enough to stand for what was hashed. Start from any constant. */
#ifndef CULENS_BASE_HASH_H
#define CULENS_BASE_HASH_H

#include <stdint.h>
#include <string.h>

#include "base/macros.h"

static ALWAYS_INLINE uint64_t hash_word(uint64_t hash, uint64_t word)
{
	unsigned __int128 product =
		(unsigned __int128)(hash ^ word ^ 0xa0761d6478bd642f) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64) ^ hash << 1;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, LEAST(size - at, 8));
		hash = hash_word(hash, word);
	}
	return hash_word(hash, size);
}

/* The string may be NULL. */
static inline uint64_t hash_string(uint64_t hash, const char *string)
{
	return hash_bytes(hash, string, string ? strlen(string) : 0);
}

#endif
