#include "model/charges.h"

#include <stdlib.h>

#define REMEMBERED 8192

struct offer {
	struct block *block;
	uint64_t ns;
	uint32_t tid;
};

void charges_offer(struct charges *charges, struct block *block, const struct deed *acquisition)
{
	if (!acquisition->nested && !block->site->in_nccl)
		return;
	if (!charges->recent)
		charges->recent = memory_zeroed(REMEMBERED, sizeof(*charges->recent));
	charges->recent[charges->count++ % REMEMBERED] =
		(struct offer){block, block->acquired_ns, acquisition->tid};
}

/* NCCL sets a communicator up on threads of its own. */
static bool is_inside(const struct offer *offer, const struct block *handle,
		      const struct deed *deed)
{
	return offer->tid == deed->tid ||
	       (handle->site->kind == KIND_COMMUNICATOR && offer->block->site->in_nccl);
}

static bool is_still_live(const struct offer *offer)
{
	return offer->block->state == BLOCK_LIVE && offer->block->acquired_ns == offer->ns;
}

void charges_collect(struct charges *charges, const struct block *handle, const struct deed *deed)
{
	if (!handle || !(api_kinds[handle->site->kind].flags & KIND_IS_CHARGED))
		return;
	for (uint64_t back = 1; back <= LEAST(charges->count, REMEMBERED); back++) {
		struct offer *offer = &charges->recent[(charges->count - back) % REMEMBERED];
		struct block *block = offer->block;

		if (offer->ns < deed->start_ns)
			break;
		if (!is_still_live(offer) || block->site == handle->site ||
		    !is_inside(offer, handle, deed))
			continue;
		/* One handle may be made inside another, and the outer one is the program's. */
		if (block->charged_to)
			block->charged_to->charged -= block->bytes;
		block->charged_to = block->site->charged_to = handle->site;
		handle->site->charged += block->bytes;
	}
	handle->site->charged_at_top = handle->site->charged;
}

void charges_visit(const struct charges *charges,
		   void (*visit)(void *context, const struct block *block, uint32_t tid),
		   void *context)
{
	for (uint64_t back = LEAST(charges->count, REMEMBERED); back; back--) {
		const struct offer *offer = &charges->recent[(charges->count - back) % REMEMBERED];

		if (is_still_live(offer))
			visit(context, offer->block, offer->tid);
	}
}

void charges_free(struct charges *charges)
{
	free(charges->recent);
	*charges = (struct charges){0};
}
