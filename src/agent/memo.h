/*
 * Recognises a native stack without unwinding it. A stack that starts at the same address, and has
 * the same return addresses in the same places, is the same stack. Those places are remembered, so
 * the check's loads do not wait for each other, as an unwinder's do. One native stack can run many
 * Python ones, so the hash of those frames, or 0, must be the same too.
 */
#ifndef CULENS_AGENT_MEMO_H
#define CULENS_AGENT_MEMO_H

#include "agent/python.h"
#include "base/x86_64.h"

#define MEMO_SLOT_BITS 8
#define MEMO_WORDS 16384

struct memo_entry {
	uint64_t key;
	uint64_t tag; /* The sum of where it starts and that hash. */
	uint16_t next, count;
	struct memo_step {
		uint16_t words;	 /* Up from the last one. */
		uint16_t resume; /* Its low bits. */
	} steps[];
};

/* Zeroed, it is empty. When it is full, it starts again. */
struct memo {
	uint16_t slots[1 << MEMO_SLOT_BITS]; /* Where in the store a chain starts, or 0. */
	uint32_t used;
	uint64_t store[MEMO_WORDS];
};

static ALWAYS_INLINE uint16_t *memo_slot(struct memo *memo, uint64_t tag)
{
	return &memo->slots[tag * 0x9e3779b97f4a7c15 >> (64 - MEMO_SLOT_BITS)];
}

/* Each address that matches shows that its frame is there, so the next load is on the stack. */
static ALWAYS_INLINE bool memo_matches(const struct memo_entry *entry, uintptr_t bottom)
{
	for (uint32_t i = 0; i < entry->count; i++) {
		bottom += entry->steps[i].words * 8UL;
		if ((uint16_t)cpu_resume_below(bottom) != entry->steps[i].resume)
			return false;
	}
	return true;
}

/* The key of the stack whose innermost frame has this stack pointer, or 0. */
static ALWAYS_INLINE uint64_t memo_find(struct memo *memo, uintptr_t bottom, uint64_t python_hash)
{
	uint64_t tag = bottom + python_hash;

	for (uint16_t at = *memo_slot(memo, tag); at;) {
		const struct memo_entry *entry = (const void *)&memo->store[at];

		if (entry->tag == tag && memo_matches(entry, bottom))
			return entry->key;
		at = entry->next;
	}
	return 0;
}

/* The frames are the thread's present ones. */
void memo_add(struct memo *memo, const struct native_frame *frames, size_t count,
	      uint64_t python_hash, uint64_t key);
void memo_clear(struct memo *memo);

#endif
