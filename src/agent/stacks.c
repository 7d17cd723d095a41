#include "agent/stacks.h"

#include <errno.h>

#include "agent/bindings.h"
#include "agent/frames.h"
#include "agent/memo.h"
#include "agent/pages.h"
#include "agent/thread.h"
#include "agent/unwind.h"
#include "base/hash.h"

#define MAX_EACH (STACK_MAX_FRAMES / 2)

struct stack_cache {
	struct known known;
	uint32_t objects_gone; /* The image's, when this was last cleared. */
	struct memo memo;

	size_t native_count;
	struct native_frame native[MAX_EACH];
	struct python_frame python[MAX_EACH];
	uint64_t native_keys[MAX_EACH];
	uint64_t record[1 + STACK_MAX_FRAMES];
	union frame_scratch scratch;
};

void stacks_forget_all(void)
{
	unwind_forget_all();
	python_find();
	image.objects_gone++;
	/* The program may be about to delete the file, which the recorder has to open. */
	if (thread_can_record() && self.lane->stacks)
		thread_wait_until_read();
}

static NEVER_INLINE struct stack_cache *renew_cache(void)
{
	struct stack_cache *cache = self.lane->stacks;
	int error = errno;

	if (!cache)
		cache = pages_take(sizeof(*cache));
	if (cache) {
		bindings_in_use = true;
		cache->objects_gone = image.objects_gone;
		known_clear(&cache->known);
		memo_clear(&cache->memo);
		self.lane->stacks = cache;
	}
	errno = error;
	return self.lane->stacks;
}

static ALWAYS_INLINE struct stack_cache *current_cache(void)
{
	struct stack_cache *cache = self.lane->stacks;

	return likely(cache && cache->objects_gone == relaxed_load(&image.objects_gone))
		       ? cache
		       : renew_cache();
}

/* Fills the record with the keys of both kinds of frame, in order. Returns how many, or 0. */
static size_t define_frames(struct stack_cache *cache)
{
	uint64_t *key = cache->record + 1;
	size_t python_count, native = 0;

	for (size_t i = 0; i < cache->native_count; i++) {
		cache->native_keys[i] = frames_define_native(&cache->known, &cache->scratch,
							     cache->native[i].resume);
		if (!cache->native_keys[i])
			return 0;
	}
	python_count = python_frames(cache->python, MAX_EACH);
	python_place_frames(cache->python, python_count, cache->native, cache->native_count);
	for (size_t i = 0; i < python_count; i++) {
		while (native < LEAST(cache->python[i].inward, cache->native_count))
			*key++ = cache->native_keys[native++];
		*key = frames_define_python(&cache->known, &cache->scratch, &cache->python[i]);
		if (!*key++)
			return 0;
	}
	while (native < cache->native_count)
		*key++ = cache->native_keys[native++];
	return key - (cache->record + 1);
}

static NEVER_INLINE uint64_t define_stack(struct stack_cache *cache, uint64_t hash)
{
	int error = errno;
	size_t size = define_frames(cache) * sizeof(uint64_t);
	uint64_t key = cache->record[0] = hash_bytes(RECORD_STACK, cache->record + 1, size) | 1;

	if (!size || !thread_publish_text(&(struct record){.kind = RECORD_STACK}, image_now(false),
					  cache->record, sizeof(key) + size, NULL, 0))
		key = 0;
	known_add(&cache->known, hash, key);
	errno = error;
	return key;
}

static ALWAYS_INLINE uint64_t find_or_define(struct stack_cache *cache, uint64_t hash)
{
	uint64_t key = known_find(&cache->known, hash);

	return likely(key) ? key : define_stack(cache, hash);
}

static NEVER_INLINE uint64_t take_whole(struct stack_cache *cache, struct cpu_frame start)
{
	uint64_t hash = python_stack_hash(MAX_EACH);

	cache->native_count = unwind(start, cache->native, MAX_EACH);
	for (size_t i = 0; i < cache->native_count; i++)
		hash = hash_word(hash, cache->native[i].resume);
	return find_or_define(cache, hash);
}

static ALWAYS_INLINE uint64_t take_part(struct stack_cache *cache, struct cpu_frame start)
{
	uint64_t hash = python_stack_hash(MAX_EACH), key;

	if (hash) {
		key = known_find(&cache->known, hash);
		if (likely(key))
			return key;
		cache->native_count = 0;
		return define_stack(cache, hash);
	}
	key = memo_find(&cache->memo, start.sp);
	if (likely(key))
		return key;
	key = take_whole(cache, start);
	/* The interpreter may have been found just now, and the memo knows nothing of its frames.
	 */
	if (!python_stack_hash(1))
		memo_add(&cache->memo, cache->native, cache->native_count, key);
	return key;
}

/* Meanwhile the cache is in use, so a signal handler's calls are dropped. */
static ALWAYS_INLINE uint64_t take(struct cpu_frame start, bool whole)
{
	struct ring_call *open = self.open;
	struct stack_cache *cache;
	uint64_t key = 0;

	self.open = self.open_end;
	order_for_signals();
	cache = current_cache();
	if (likely(cache))
		key = whole ? take_whole(cache, start) : take_part(cache, start);
	thread_end_record(open);
	return key;
}

uint64_t stacks_take(struct cpu_frame start)
{
	return take(start, true);
}

HOT uint64_t stacks_take_quickly(struct cpu_frame start)
{
	return take(start, false);
}
