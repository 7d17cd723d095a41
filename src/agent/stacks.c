#include "agent/stacks.h"

#include <errno.h>

#include "agent/bindings.h"
#include "agent/frames.h"
#include "agent/julia_frames.h"
#include "agent/memo.h"
#include "agent/pages.h"
#include "agent/thread.h"
#include "agent/unwind.h"
#include "base/hash.h"

#define MAX_EACH (STACK_MAX_FRAMES / 2)
#define INNERMOST 6
/* Every so many stacks one stands alone, so that a damaged chunk does not cost all after it. */
#define FRESH_START 256

/* The most frames to take. */
struct depth {
	size_t native, unthinned, python;
	bool statement;	  /* Whether Julia's top-level statement is wanted. */
	bool with_caller; /* Where there are to be no native frames. */
	bool by_memo;	  /* All of them, even beside Python's, but without unwinding. */
	bool is_site;
};

#define WHOLE ((struct depth){MAX_EACH, MAX_EACH, MAX_EACH, .statement = true})
#define WHOLE_BY_MEMO ((struct depth){.with_caller = true, .by_memo = true})
/* The memo goes by return addresses, which are the same for every statement. */
#define FOR_MEMO ((struct depth){MAX_EACH, MAX_EACH, .python = MAX_EACH})

/* The last stack that was published. */
struct lineage {
	uint64_t key, published;
	size_t count;
	uint64_t keys[STACK_MAX_FRAMES];
};

struct stack_cache {
	struct known stacks, frames;
	uint32_t objects_gone; /* The image's, when this was last cleared. */
	size_t native_count;
	struct memo memo;

	struct native_frame native[MAX_EACH];
	struct python_frame python[MAX_EACH];
	uint64_t native_keys[MAX_EACH];
	uint64_t keys[STACK_MAX_FRAMES], record[2 + STACK_MAX_FRAMES];
	struct lineage last[2]; /* Short stacks apart, since they have no outer frames to share. */
	union frame_scratch scratch;
	struct julia_unnamed unnamed;
	struct julia_statement statement; /* Among the native frames, if there are any. */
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
		known_clear(&cache->stacks);
		known_clear(&cache->frames);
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

uint64_t stacks_define_object(const void *inside)
{
	struct object object;
	struct stack_cache *cache = object_at(inside, &object) ? current_cache() : NULL;

	return cache ? frames_define_object(&cache->frames, &cache->scratch, &object,
					    (uintptr_t)inside)
		     : 0;
}

static bool define_native_frames(struct stack_cache *cache)
{
	struct julia_statement statement = cache->statement;
	bool has_julia = julia_is_here();
	uint64_t key;

	for (size_t i = 0; i < cache->native_count; i++) {
		uintptr_t resume = cache->native[i].resume;

		key = has_julia ? julia_define_frame(&cache->frames, &cache->scratch,
						     &cache->unnamed, resume)
				: frames_define_native(&cache->frames, &cache->scratch, resume);
		if (!key)
			return false;
		cache->native_keys[i] = key;
	}
	if (has_julia)
		julia_name_frames(&cache->unnamed, &cache->scratch);
	key = cache->native_count && statement.file
		      ? julia_define_statement(&cache->frames, &cache->scratch, statement)
		      : 0;
	if (key)
		cache->native_keys[statement.index] = key;
	return true;
}

/* Leaves the keys of both kinds of frame in `keys`, in order. Returns how many, or 0. */
static size_t define_frames(struct stack_cache *cache, size_t python_limit)
{
	size_t python_count, native = 0;
	uint64_t *key = cache->keys;

	python_count = python_limit ? python_frames(cache->python, python_limit) : 0;
	python_place_frames(cache->python, python_count, cache->native, cache->native_count);
	for (size_t i = 0; i < python_count; i++) {
		while (native < LEAST(cache->python[i].inward, cache->native_count))
			*key++ = cache->native_keys[native++];
		*key = frames_define_python(&cache->frames, &cache->scratch, &cache->python[i]);
		if (!*key++)
			return 0;
	}
	while (native < cache->native_count)
		*key++ = cache->native_keys[native++];
	return key - cache->keys;
}

/* A new stack is mostly the last new one, so only the frames further in are published. */
static uint64_t publish_stack(struct stack_cache *cache, struct lineage *last, size_t count)
{
	struct record_stack *record = (struct record_stack *)cache->record;
	size_t shared = 0;

	while (last->published % FRESH_START && shared < LEAST(count, last->count) &&
	       cache->keys[count - 1 - shared] == last->keys[last->count - 1 - shared])
		shared++;
	record->key = hash_bytes(RECORD_STACK, cache->keys, count * sizeof(uint64_t)) | 1;
	record->base = shared ? last->key : 0;
	memcpy(record->frames, cache->keys, (count - shared) * sizeof(uint64_t));
	if (!thread_publish_text(&(struct record){.kind = RECORD_STACK, .function = shared},
				 image_now(false), record,
				 sizeof(*record) + (count - shared) * sizeof(uint64_t), NULL, 0))
		return 0;
	memcpy(last->keys, cache->keys, count * sizeof(uint64_t));
	last->key = record->key;
	last->count = count;
	last->published++;
	return record->key;
}

static NEVER_INLINE uint64_t define_stack(struct stack_cache *cache, uint64_t hash,
					  size_t python_limit)
{
	int error = errno;
	size_t count = define_native_frames(cache) ? define_frames(cache, python_limit) : 0;
	uint64_t key = count ? publish_stack(cache, &cache->last[!python_limit], count) : 0;

	known_add(&cache->stacks, hash, key);
	errno = error;
	return key;
}

static ALWAYS_INLINE uint64_t take_unwound(struct stack_cache *cache, struct cpu_frame start,
					   struct depth depth)
{
	uint64_t hash = depth.python ? python_stack_hash(depth.python) : 1, key;

	cache->native_count = unwind(start, cache->native, depth.native, depth.unthinned);
	for (size_t i = 0; i < cache->native_count; i++)
		hash = hash_word(hash, cache->native[i].resume);
	if (unlikely(julia.eval_size)) {
		cache->statement = julia_statement_in(cache->native,
						      depth.statement ? cache->native_count : 0);
		hash = hash_word(hash_word(hash, (uintptr_t)cache->statement.file),
				 cache->statement.line);
	}
	key = known_find(&cache->stacks, hash);
	return likely(key) ? key : define_stack(cache, hash, depth.python);
}

static NEVER_INLINE uint64_t take_for_memo(struct stack_cache *cache, const struct cpu_link *link,
					   bool by_memo, bool with_caller)
{
	uint64_t key = take_unwound(cache, cpu_follow(link), FOR_MEMO);
	/* Again, since the interpreter may have been found just now. */
	uint64_t python_hash = python_stack_hash(MAX_EACH);

	if (!python_hash || by_memo)
		memo_add(&cache->memo, cache->native, cache->native_count, python_hash, key);
	else
		key = take_unwound(cache, cpu_follow(link),
				   (struct depth){with_caller, 1, .python = MAX_EACH});
	return key;
}

/*
 * While a library's call is open, the frame that made it waits, and so do all further out. The
 * call's launches need no walk of their own, unless a callback has put other frames on top.
 */
static ALWAYS_INLINE uint64_t hash_python(const void *frame, struct depth depth)
{
	struct walked *walked = &self.walked;
	uint64_t hash;

	if (depth.is_site && walked->frame == frame && walked->token &&
	    walked->token == relaxed_load(&self.writer.ring->calls[0].token))
		return walked->hash;
	hash = python_hash_from(frame, MAX_EACH);
	if (depth.with_caller)
		*walked = (struct walked){frame, hash, 0};
	return hash;
}

static ALWAYS_INLINE uint64_t take_without_unwinding(struct stack_cache *cache,
						     const struct cpu_link *link,
						     struct depth depth)
{
	bool with_caller = depth.with_caller;
	struct python_top top = python_top();
	uint64_t hash = top.frame ? hash_python(top.frame, depth) : 0, key;
	struct native_frame caller = {link->resume, cpu_follow(link).sp};

	if (depth.is_site && !hash && top.has_state && relaxed_load(&image.report_usage))
		return 0;
	if (with_caller || (depth.is_site && !hash))
		caller = unwind_caller(link);
	if (!hash || depth.by_memo) {
		key = memo_find(&cache->memo, caller.bottom, hash);
		return likely(key) ? key : take_for_memo(cache, link, depth.by_memo, with_caller);
	}
	if (with_caller)
		hash = hash_word(hash, caller.resume);
	key = known_find(&cache->stacks, hash);
	if (likely(key))
		return key;
	cache->native[0] = caller;
	cache->native_count = with_caller;
	return define_stack(cache, hash, MAX_EACH);
}

/* Meanwhile the cache is in use, so a signal handler's calls are dropped. */
static ALWAYS_INLINE uint64_t take(const struct cpu_link *link, struct depth depth)
{
	struct ring_call *open = self.open;
	struct stack_cache *cache;
	uint64_t key = 0;

	self.open = self.open_end;
	order_for_signals();
	cache = current_cache();
	if (likely(cache))
		key = depth.native ? take_unwound(cache, cpu_follow(link), depth)
				   : take_without_unwinding(cache, link, depth);
	thread_end_record(open);
	return key;
}

uint64_t stacks_take(const struct cpu_link *link)
{
	return unlikely(julia.eval_size) ? take(link, WHOLE) : take(link, WHOLE_BY_MEMO);
}

uint64_t stacks_take_thinned(const struct cpu_link *link)
{
	return take(link, (struct depth){MAX_EACH, INNERMOST, MAX_EACH, .statement = true});
}

uint64_t stacks_take_short(const struct cpu_link *link)
{
	return take(link, (struct depth){INNERMOST, .unthinned = INNERMOST});
}

HOT uint64_t stacks_take_quickly(const struct cpu_link *link)
{
	return take(link, (struct depth){0});
}

HOT uint64_t stacks_take_site(const struct cpu_link *link)
{
	return take(link, (struct depth){.is_site = true});
}

HOT uint64_t stacks_take_with_caller(const struct cpu_link *link)
{
	self.walked.frame = NULL;
	/* Its top-level statement is in no return address. */
	if (unlikely(julia.eval_size))
		return stacks_take(link);
	return take(link, (struct depth){.with_caller = true});
}
