#include "model/blocks.h"

#include <stdlib.h>

#define MAX_REMEMBERED 16384

const struct block *blocks_around(const struct blocks *blocks, uint64_t address)
{
	const struct block *found = NULL;

	for (size_t i = 0; i < blocks->by_value.capacity; i++) {
		const struct block *block = blocks->by_value.entries[i].value;

		if (block && block->state == BLOCK_LIVE && address - block->value < block->bytes &&
		    api_kinds[block->site->kind].flags & KIND_IS_ADDRESS &&
		    (!found || block->bytes < found->bytes))
			found = block;
	}
	return found;
}

struct block *blocks_acquire(struct blocks *blocks, struct site *site, uint64_t value,
			     uint64_t bytes, uint64_t ns, bool replaces)
{
	struct block *block = blocks_find(blocks, site->kind, value);

	if (!block) {
		block = memory_zeroed(1, sizeof(*block));
		map_put(&blocks->by_value, value, api_kinds[site->kind].space, block);
	} else if (block->state == BLOCK_LIVE) {
		holdings_remove(blocks->holdings, block->site, (struct amount){1, block->bytes});
	}
	holdings_add(blocks->holdings, site, bytes, replaces);
	*block = (struct block){value,
				bytes,
				site,
				ns,
				{site->history.beat.count},
				.references = 1,
				.remembered = block->remembered};
	return block;
}

/* A block keeps its place in the queue when its value is acquired again, and is then passed over.
 */
static void remember(struct blocks *blocks, struct block *block)
{
	struct block **oldest;

	if (block->remembered)
		return;
	block->remembered = true;
	if (blocks->remembered.count < MAX_REMEMBERED) {
		*list_push(&blocks->remembered) = block;
		return;
	}
	oldest = &blocks->remembered.items[blocks->oldest++ % MAX_REMEMBERED];
	(*oldest)->remembered = false;
	if ((*oldest)->state != BLOCK_LIVE)
		free(map_remove(&blocks->by_value, (*oldest)->value,
				api_kinds[(*oldest)->site->kind].space));
	*oldest = block;
}

static void end_block(struct blocks *blocks, struct block *block, enum block_state state,
		      struct actor actor)
{
	holdings_remove(blocks->holdings, block->site, (struct amount){1, block->bytes});
	block->state = state;
	block->released_by = actor;
	remember(blocks, block);
}

void blocks_release(struct blocks *blocks, struct block *block, struct actor actor, uint64_t ns)
{
	/* While this call ran, another thread may have got what it freed. */
	if (!block || ns < block->acquired_ns)
		return;
	if (block->state == BLOCK_LIVE && !--block->references) {
		end_block(blocks, block, BLOCK_RELEASED, actor);
	} else if (unlikely(block->state == BLOCK_ABANDONED)) {
		uint64_t *recent = &block->site->account->abandoned[block->site->share];

		/* A destructor that runs after the runtime's has done its part. */
		block->state = BLOCK_RELEASED;
		block->site->abandoned.count--;
		block->site->abandoned.bytes -= block->bytes;
		*recent -= LEAST(*recent, block->bytes);
	}
}

void blocks_abandon(struct blocks *blocks, uint64_t context, struct actor actor)
{
	LIST(struct block *) owned = {0};

	/* First all of them, since ending one may move others in the map. */
	for (size_t i = 0; i < blocks->by_value.capacity; i++) {
		struct block *block = blocks->by_value.entries[i].value;

		if (block && block->state == BLOCK_LIVE && block->owner == context &&
		    api_kinds[block->site->kind].flags & KIND_IS_IN_CONTEXT)
			*list_push(&owned) = block;
	}
	for (size_t i = 0; i < owned.count; i++) {
		struct block *block = owned.items[i];

		amount_add(&block->site->abandoned, (struct amount){1, block->bytes});
		block->site->abandoned_at = blocks->holdings->now;
		block->site->last_before_that = block->site->history.beat.last;
		if (block->site->account->device != DEVICE_HOST)
			block->site->account->abandoned[block->site->share] += block->bytes;
		end_block(blocks, block, BLOCK_ABANDONED, actor);
	}
	free(owned.items);
}

void blocks_note_use(struct blocks *blocks, enum kind kind, uint64_t value)
{
	struct block *block = blocks_find_live(blocks, kind, value);

	/* The one before the latest is no sign: each step may start from the last one's result. */
	if (block && !block->reused && block->serial + 2 <= block->site->history.beat.count) {
		block->reused = true;
		block->site->reused++;
	}
}

void blocks_free(struct blocks *blocks)
{
	map_free(&blocks->by_value, free);
	free(blocks->remembered.items);
	*blocks = (struct blocks){.holdings = blocks->holdings};
}
