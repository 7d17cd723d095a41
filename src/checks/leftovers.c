#include "checks/leftovers.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "checks/rise.h"
#include "model/ledger.h"

/* PyTorch hands out 32 streams in turn, and keeps a plan for each shape and handles for each
 * thread. */
#define POOLED                                                                                     \
	(1ULL << KIND_STREAM | 1ULL << KIND_PLAN | 1ULL << KIND_DESCRIPTOR |                       \
	 1ULL << KIND_CUDNN_HANDLE | 1ULL << KIND_CUBLAS_HANDLE)
/* XLA never destroys an event, and makes another whenever all that it has are in use. */
#define POOL_OF_EVENTS "xla_cuda_plugin"

static bool is_cache(const struct site *site, const struct path *path)
{
	enum voice voice = path_lead(path) ? site_voice(site, path) : VOICE_LIBRARY;

	if (site->kind == KIND_EVENT)
		return stack_enters(site->actor.stack, POOL_OF_EVENTS);
	if (api_kinds[site->kind].flags & KIND_IS_CODE)
		return voice != VOICE_OWN;
	return voice == VOICE_LIBRARY && (POOLED >> site->kind & 1 || site_is_of_heap(site));
}

static void add(struct leftovers *leftovers, const struct site *site, struct amount held,
		struct amount released_later)
{
	struct leftover *leftover;
	uintptr_t index;
	uint64_t key;

	if (api_kinds[site->kind].flags & KIND_IS_PART || site_is_an_open_pool(site))
		return;
	path_expand_stack(&leftovers->path, site->actor.stack);
	key = hash_word(path_hash(&leftovers->path, DETAIL_SHOWN), site_reported_kind(site));
	index = (uintptr_t)map_get(&leftovers->indexes, key, 0);
	if (!index) {
		*list_push(&leftovers->list) = (struct leftover){site, key, .is_cache = true};
		index = leftovers->list.count;
		map_put(&leftovers->indexes, key, 0, (void *)index);
	}
	leftover = &leftovers->list.items[index - 1];
	leftover->is_cache &= is_cache(site, &leftovers->path);
	amount_add(&leftover->held, held);
	amount_add(&leftover->released_later, released_later);
}

/* What a library allocated as it made a handle counts as that handle's bytes. */
static void tally_block(void *by_site, const struct block *block)
{
	const struct site *site = block->charged_to ? block->charged_to : block->site;

	amount_add(map_get_or_add(by_site, (uintptr_t)site, 0, sizeof(struct amount)),
		   (struct amount){!block->charged_to, block->bytes});
}

void leftovers_add_since(struct leftovers *leftovers, const struct model *model,
			 const struct process *process, uint64_t ns)
{
	struct map by_site = {0};

	ledger_visit_since(model->ledger, process->holdings->image, ns, tally_block, &by_site);
	for (size_t i = 0; i < by_site.capacity; i++) {
		const struct amount *held = by_site.entries[i].value;

		if (held && held->count)
			add(leftovers, (const struct site *)by_site.entries[i].major, *held,
			    (struct amount){0});
	}
	map_free(&by_site, free);
}

void leftovers_add_all(struct leftovers *leftovers, const struct process *process)
{
	for (size_t i = 0; i < process->holdings->sites.count; i++) {
		const struct site *site = process->holdings->sites.items[i];
		struct amount held = process->ended ? site_unreleased(site) : site->live;

		if (held.count)
			add(leftovers, site, held, (struct amount){0});
	}
}

void leftovers_add_between(struct leftovers *leftovers, const struct model *model)
{
	for (size_t i = 0; i < model->processes.count; i++) {
		const struct marks *marks = &model->processes.items[i]->holdings->marks;

		for (size_t j = 0; j < marks->remainders.count; j++) {
			const struct remainder *remainder = &marks->remainders.items[j];
			struct amount held = remainder_at_end(marks, remainder),
				      then = remainder->at_mark;

			add(leftovers, remainder->site, held,
			    (struct amount){then.count - LEAST(held.count, then.count),
					    then.bytes - LEAST(held.bytes, then.bytes)});
		}
	}
}

void leftovers_suppress(struct leftovers *leftovers, const struct suppressions *suppressions)
{
	size_t kept = 0;

	for (size_t i = 0; i < leftovers->list.count; i++) {
		struct actor actor = leftovers->list.items[i].site->actor;

		if (!suppressions_match(suppressions,
					&(struct finding){RULE_LEAK, .actor = actor}) &&
		    !suppressions_match(suppressions,
					&(struct finding){RULE_GROWTH, .actor = actor}))
			leftovers->list.items[kept++] = leftovers->list.items[i];
	}
	leftovers->list.count = kept;
}

static int largest_first(const void *left, const void *right)
{
	const struct leftover *a = left, *b = right;
	const int orders[] = {
		ORDER(b->held.bytes, a->held.bytes), ORDER(b->held.count, a->held.count),
		ORDER(b->released_later.bytes, a->released_later.bytes),
		ORDER(b->released_later.count, a->released_later.count), ORDER(a->key, b->key)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

void leftovers_sort(struct leftovers *leftovers)
{
	if (leftovers->list.count)
		qsort(leftovers->list.items, leftovers->list.count, sizeof(struct leftover),
		      largest_first);
}

void leftovers_free(struct leftovers *leftovers)
{
	free(leftovers->list.items);
	map_free(&leftovers->indexes, NULL);
	path_free(&leftovers->path);
}
