#include "agent/memo.h"

#include <string.h>

void memo_clear(struct memo *memo)
{
	memset(memo->slots, 0, sizeof(memo->slots));
	memo->used = 0;
}

void memo_add(struct memo *memo, const struct native_frame *frames, size_t count,
	      uint64_t python_hash, uint64_t key)
{
	size_t words = (sizeof(struct memo_entry) + count * sizeof(struct memo_step) + 7) / 8;
	struct memo_entry *entry;
	uint16_t *slot;

	if (!count || !key)
		return;
	if (1 + memo->used + words > MEMO_WORDS)
		memo_clear(memo);
	entry = (struct memo_entry *)&memo->store[1 + memo->used];
	entry->tag = frames[0].bottom + python_hash;
	slot = memo_slot(memo, entry->tag);
	*entry = (struct memo_entry){key, entry->tag, *slot, count};
	for (size_t i = 0; i < count; i++) {
		uintptr_t up = i ? frames[i].bottom - frames[i - 1].bottom : 0;

		/* As above a signal's frame, or a huge one. */
		if (up / 8 > UINT16_MAX || cpu_resume_below(frames[i].bottom) != frames[i].resume)
			return;
		entry->steps[i] = (struct memo_step){up / 8, frames[i].resume};
	}
	*slot = 1 + memo->used;
	memo->used += words;
}
