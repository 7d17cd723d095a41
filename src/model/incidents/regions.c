#include "model/incidents/regions.h"

#include <search.h>
#include <stdlib.h>

#define MAX_FREED 4096

/* Those that overlap are equal. */
static int by_address(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return (a->from >= b->to) - (a->to <= b->from);
}

static struct region *overlapping(const struct region_set *set, uint64_t from, uint64_t to)
{
	struct region key;
	struct region *const *found;

	key.from = from;
	key.to = to;
	found = tfind(&key, &set->tree, by_address);
	return found ? *found : NULL;
}

struct region *region_set_search(const struct region_set *set, uint64_t address)
{
	return overlapping(set, address, address + 1);
}

static void insert(struct region_set *set, struct region *region)
{
	memory_check(tsearch(region, &set->tree, by_address));
	set->from = set->count ? LEAST(set->from, region->from) : region->from;
	set->to = MOST(set->to, region->to);
	set->count++;
	region->older = set->newest;
	region->newer = NULL;
	*(set->newest ? &set->newest->newer : &set->oldest) = region;
	set->newest = region;
}

static struct region *take_out(struct region_set *set, struct region *region)
{
	tdelete(region, &set->tree, by_address);
	*(region->older ? &region->older->newer : &set->oldest) = region->newer;
	*(region->newer ? &region->newer->older : &set->newest) = region->older;
	if (!--set->count)
		set->from = set->to = 0;
	return region;
}

void region_drop(struct region *region)
{
	if (!--region->holders)
		free(region);
}

static void forget_between(struct region_set *set, uint64_t from, uint64_t to)
{
	for (struct region *region; (region = overlapping(set, from, to));)
		region_drop(take_out(set, region));
}

static void acquire(struct regions *regions, const struct deed *deed, enum kind kind,
		    uint64_t context)
{
	struct region region = {deed->value,
				deed->value + MOST(deed->bytes, 1),
				kind,
				context,
				deed->actor,
				.holders = 1,
				.pool = deed->owner,
				.is_pooled = kind == KIND_STREAM_ORDERED};

	if (!region.from || region.to < region.from)
		return;
	forget_between(&regions->live, region.from, region.to);
	forget_between(&regions->freed, region.from, region.to);
	if (deed->bytes)
		insert(&regions->live, memory_copy(&region, sizeof(region)));
	regions->has_unsized |= !deed->bytes;
	regions->changes++;
}

static void release(struct regions *regions, struct region *region, struct actor actor)
{
	take_out(&regions->live, region)->released_by = actor;
	regions->changes++;
	/* The program still has what it only unregistered. */
	if (region->kind == KIND_REGISTERED) {
		region_drop(region);
		return;
	}
	insert(&regions->freed, region);
	if (regions->freed.count > MAX_FREED)
		region_drop(take_out(&regions->freed, regions->freed.oldest));
}

/* A block for which no pool was named may be from any. */
static void end_pool(struct region_set *set, uint64_t pool)
{
	for (struct region *region = set->oldest; region; region = region->newer)
		region->is_pooled &= region->pool && region->pool != pool;
}

static bool is_address(enum kind kind)
{
	return api_kinds[kind].flags & KIND_IS_ADDRESS || kind == KIND_IPC || kind == KIND_IMPORTED;
}

void regions_apply(struct regions *regions, const struct deed *deed, uint64_t context,
		   bool is_captured)
{
	struct region *region;

	switch (deed->action) {
	case ACTION_ACQUIRE:
		if (is_address(deed->kind))
			acquire(regions, deed, is_captured ? KIND_GRAPH_MEMORY : deed->kind,
				context);
		break;
	case ACTION_ADD_ALLOCATION:
		acquire(regions, deed, KIND_GRAPH_MEMORY, context);
		break;
	case ACTION_MAP:
		acquire(regions, deed, KIND_MAPPING, context);
		break;
	case ACTION_RELEASE:
		if (deed->kind == KIND_POOL) {
			end_pool(&regions->live, deed->value);
			end_pool(&regions->freed, deed->value);
		}
		region = is_address(deed->kind) && !is_captured
				 ? region_at(&regions->live, deed->value)
				 : NULL;
		if (region && region->from == deed->value && deed->kinds >> region->kind & 1 &&
		    region->kind != KIND_GRAPH_MEMORY)
			release(regions, region, deed->actor);
		break;
	case ACTION_UNMAP:
		while (deed->value + deed->bytes > deed->value &&
		       (region = overlapping(&regions->live, deed->value,
					     deed->value + deed->bytes)))
			release(regions, region, deed->actor);
		break;
	default:
		break;
	}
}

void regions_end_context(struct regions *regions, uint64_t context, struct actor actor)
{
	for (struct region *region = regions->live.oldest, *next; region; region = next) {
		next = region->newer;
		if (region->context == context &&
		    api_kinds[region->kind].flags & KIND_IS_IN_CONTEXT)
			release(regions, region, actor);
	}
	/* A device's own pool may go with its primary context. */
	end_pool(&regions->freed, 0);
}

static void drop(void *region)
{
	region_drop(region);
}

void regions_free(struct regions *regions)
{
	tdestroy(regions->live.tree, drop);
	tdestroy(regions->freed.tree, drop);
	*regions = (struct regions){0};
}
