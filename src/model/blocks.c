#include "model/blocks.h"

#include <stdlib.h>

#include "base/hash.h"

#define MAX_REMEMBERED 16384
#define SLAB_BLOCKS 256
/* The bits of an address that tell apart the blocks in one page. */
#define WITHIN_PAGE 0xff0UL

static size_t capacity(const struct blocks *blocks)
{
	return blocks->slabs.count * SLAB_BLOCKS;
}

static struct block *block_at(const struct blocks *blocks, size_t index)
{
	return &blocks->slabs.items[index / SLAB_BLOCKS][index % SLAB_BLOCKS];
}

static struct block **bucket_of(const struct blocks *blocks, uint64_t value)
{
	uint64_t hash = hash_word(0, value & ~WITHIN_PAGE) + (value & WITHIN_PAGE) / 16;

	return &blocks->buckets[hash & (blocks->bucket_count - 1)];
}

static void push(struct block **list, struct block *block)
{
	block->next = *list;
	*list = block;
}

struct block *blocks_find(const struct blocks *blocks, enum kind kind, uint64_t value)
{
	struct block *block = blocks->buckets ? *bucket_of(blocks, value) : NULL;

	while (block && (block->value != value || block->space != api_kinds[kind].space))
		block = block->next;
	return block;
}

/* Called when every block is in use. */
static void add_slab(struct blocks *blocks)
{
	struct block *slab = memory_zeroed(SLAB_BLOCKS, sizeof(*slab));

	if (capacity(blocks) * 2 >= blocks->bucket_count) {
		free(blocks->buckets);
		blocks->bucket_count = MOST(blocks->bucket_count, SLAB_BLOCKS) * 4;
		blocks->buckets = memory_zeroed(blocks->bucket_count, sizeof(struct block *));
		for (size_t i = 0; i < capacity(blocks); i++)
			push(bucket_of(blocks, block_at(blocks, i)->value), block_at(blocks, i));
	}
	*list_push(&blocks->slabs) = slab;
	for (size_t i = SLAB_BLOCKS; i--;)
		push(&blocks->unused, &slab[i]);
}

static struct block *insert(struct blocks *blocks, uint64_t value)
{
	struct block *block;

	if (!blocks->unused)
		add_slab(blocks);
	block = blocks->unused;
	blocks->unused = block->next;
	push(bucket_of(blocks, value), block);
	return block;
}

static void forget(struct blocks *blocks, struct block *block)
{
	struct block **link = bucket_of(blocks, block->value);

	while (*link != block)
		link = &(*link)->next;
	*link = block->next;
	block->state = BLOCK_UNUSED;
	push(&blocks->unused, block);
}

const struct block *blocks_around(const struct blocks *blocks, uint64_t address)
{
	const struct block *found = NULL;

	for (size_t i = 0; i < capacity(blocks); i++) {
		const struct block *block = block_at(blocks, i);

		if (block->state == BLOCK_LIVE && address - block->value < block->bytes &&
		    api_kinds[block->site->kind].flags & KIND_IS_ADDRESS &&
		    (!found || block->bytes < found->bytes))
			found = block;
	}
	return found;
}

void blocks_visit_since(const struct blocks *blocks, uint64_t ns,
			void (*visit)(void *context, const struct block *block), void *context)
{
	for (size_t i = 0; i < capacity(blocks); i++) {
		const struct block *block = block_at(blocks, i);

		if (block->state == BLOCK_LIVE && block->acquired_ns >= ns)
			visit(context, block);
	}
}

void blocks_visit_unreleased(const struct blocks *blocks,
			     void (*visit)(void *context, const struct block *block), void *context)
{
	for (size_t i = 0; i < capacity(blocks); i++) {
		const struct block *block = block_at(blocks, i);

		if (block->state == BLOCK_LIVE || block->state == BLOCK_ABANDONED)
			visit(context, block);
	}
}

/* What goes with its context was never released, so its owner stays charged. */
static void let_go(struct blocks *blocks, struct block *block, enum block_state state)
{
	holdings_remove(blocks->holdings, block->site, (struct amount){1, block->bytes});
	if (unlikely(block->charged_to) && state == BLOCK_RELEASED)
		block->charged_to->charged -= block->bytes;
}

struct block *blocks_acquire(struct blocks *blocks, struct site *site, uint64_t value,
			     uint64_t bytes, uint64_t ns, bool replaces)
{
	struct block *block = blocks_find(blocks, site->kind, value);

	if (!block)
		block = insert(blocks, value);
	else if (block->state == BLOCK_LIVE)
		let_go(blocks, block, BLOCK_RELEASED);
	holdings_add(blocks->holdings, site, bytes, replaces);
	*block = (struct block){
		.next = block->next,
		.value = value,
		.bytes = bytes,
		.site = site,
		.acquired_ns = ns,
		.serial = site->history.beat.count,
		.references = 1,
		.state = BLOCK_LIVE,
		.space = api_kinds[site->kind].space,
		.remembered = block->remembered,
	};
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
		forget(blocks, *oldest);
	*oldest = block;
}

void blocks_resume(struct blocks *blocks, const struct block *from)
{
	struct block *block, *next;

	if (blocks_find(blocks, from->site->kind, from->value))
		return;
	block = insert(blocks, from->value);
	next = block->next;
	*block = *from;
	block->next = next;
	block->space = api_kinds[from->site->kind].space;
	if (block->state != BLOCK_LIVE)
		remember(blocks, block);
}

static void end_block(struct blocks *blocks, struct block *block, enum block_state state,
		      struct actor actor)
{
	let_go(blocks, block, state);
	block->site->reused_and_released += block->reused;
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
	for (size_t i = 0; i < capacity(blocks); i++) {
		struct block *block = block_at(blocks, i);

		if (block->state != BLOCK_LIVE || block->owner != context ||
		    !(api_kinds[block->site->kind].flags & KIND_IS_IN_CONTEXT))
			continue;
		amount_add(&block->site->abandoned, (struct amount){1, block->bytes});
		block->site->abandoned_at = blocks->holdings->now;
		block->site->last_before_that = block->site->history.beat.last;
		if (block->site->account->device != DEVICE_HOST)
			block->site->account->abandoned[block->site->share] += block->bytes;
		end_block(blocks, block, BLOCK_ABANDONED, actor);
	}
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
	while (blocks->slabs.count)
		free(blocks->slabs.items[--blocks->slabs.count]);
	free(blocks->slabs.items);
	free(blocks->buckets);
	free(blocks->remembered.items);
	*blocks = (struct blocks){.holdings = blocks->holdings};
}
