/*
 * Frameworks make and destroy several descriptors for each operation. Recording that, with a stack
 * for each, would cost a fifth of the agent's budget and say nothing. So once a thread has shown
 * that it keeps none, it only counts those calls, and notes which descriptors it has not recorded.
 * If those pile up, it records again, and for longer. What they are set to is always recorded.
 */
#ifndef CULENS_AGENT_FLEETING_H
#define CULENS_AGENT_FLEETING_H

#include <stddef.h>

#include "base/x86_64.h"

#define FLEETING_SLOTS 7
#define FLEETING_FIRST_WINDOW 512

/* Zeroed, it is recording. */
struct fleeting {
	_Alignas(CPU_CACHE_LINE) uint64_t unrecorded[FLEETING_SLOTS];
	uint8_t count;
	bool is_counting;
	/* A window is so many creations. It starts to count after one whose floor has not risen. */
	uint8_t doublings;
	bool has_floor;
	uint32_t created;
	int64_t live, floor, last_floor;
};

static ALWAYS_INLINE uint64_t *fleeting_find(struct fleeting *fleeting, uint64_t descriptor)
{
	for (size_t i = fleeting->count; likely(i--);)
		if (likely(fleeting->unrecorded[i] == descriptor))
			return &fleeting->unrecorded[i];
	return NULL;
}

static ALWAYS_INLINE void fleeting_remove(struct fleeting *fleeting, uint64_t *slot)
{
	*slot = fleeting->unrecorded[--fleeting->count];
}

static ALWAYS_INLINE bool fleeting_has_room(const struct fleeting *fleeting)
{
	return fleeting->is_counting && fleeting->count < FLEETING_SLOTS;
}

/* After a creation that was recorded. */
void fleeting_note_recorded(struct fleeting *fleeting, uint64_t descriptor);

#endif
