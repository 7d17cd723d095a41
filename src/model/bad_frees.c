#include "model/bad_frees.h"

/* Looking inside every block is slow, so a stack that keeps failing gets its first answer. */
#define MAX_SEARCHES 16

static uint64_t key_of(const struct deed *release)
{
	return (uintptr_t)release->actor.stack ^ (uintptr_t)release->actor.call;
}

static struct bad_free *entry(const struct estate *estate, const struct deed *release,
			      enum bad_free_cause cause)
{
	return map_get(&estate->bad_frees_by_stack, key_of(release), cause);
}

static struct bad_free search(const struct estate *estate, const struct deed *release)
{
	const struct block *block = blocks_around(&estate->of_hooks, release->value);

	if (!block)
		block = blocks_around(&estate->of_driver, release->value);
	if (!block)
		return (struct bad_free){.cause = FREED_NOTHING};
	return (struct bad_free){block->value == release->value ? FREED_BY_WRONG_FUNCTION
								: FREED_INSIDE,
				 .site = block->site, .offset = release->value - block->value,
				 .bytes = block->bytes};
}

/* Returns false where the block and the call fit, so that it failed for some other reason. */
static bool diagnose(const struct estate *estate, const struct deed *release, struct bad_free *bad)
{
	const struct block *block =
		blocks_find(release->kind == KIND_HEAP ? &estate->of_hooks : &estate->of_driver,
			    release->kind, release->value);

	*bad = (struct bad_free){.cause = FREED_NOTHING};
	if (block && block->state == BLOCK_LIVE) {
		*bad = (struct bad_free){FREED_BY_WRONG_FUNCTION, .site = block->site,
					 .bytes = block->bytes};
		return !(release->kinds >> block->site->kind & 1);
	}
	if (block) {
		*bad = (struct bad_free){FREED_TWICE, .first_free = block->released_by,
					 .site = block->site, .bytes = block->bytes};
		return true;
	}
	for (int cause = FREED_BY_WRONG_FUNCTION; cause <= FREED_NOTHING; cause++) {
		const struct bad_free *earlier = entry(estate, release, cause);

		if (earlier && earlier->count >= MAX_SEARCHES) {
			bad->cause = cause;
			return true;
		}
	}
	if (api_kinds[release->kind].flags & KIND_IS_ADDRESS)
		*bad = search(estate, release);
	return true;
}

void bad_frees_explain(struct estate *estate, const struct deed *release, bool even_if_unknown)
{
	struct bad_free bad, *kept;

	if (!estate->holdings.counting || !release->value || !diagnose(estate, release, &bad) ||
	    (bad.cause == FREED_NOTHING && !even_if_unknown))
		return;
	kept = entry(estate, release, bad.cause);
	if (!kept) {
		bad.actor = release->actor;
		bad.value = release->value;
		kept = *list_push(&estate->holdings.bad_frees) = memory_copy(&bad, sizeof(bad));
		map_put(&estate->bad_frees_by_stack, key_of(release), bad.cause, kept);
	}
	kept->count++;
	kept->latest_ns = estate->holdings.now.by[BY_TIME];
	estate->bad_free_count++;
}
