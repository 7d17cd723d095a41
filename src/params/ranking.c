#include "params/ranking.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "params/spelling.h"

static uint64_t shape_of(const struct signature *kernel, const struct limit *limit)
{
	uint64_t hash = hash_word(limit->counted, limit->bytes);

	hash = hash_word(hash, limit->old_sm | limit->old_ptx << 1 | limit->old_toolkit << 2 |
				       limit->is_assumed << 3 | (kernel->form == FORM_TYPE) << 4);
	for (uint32_t i = 0; i < kernel->param_count; i++)
		hash = hash_word(hash_word(hash, kernel->params[i].offset),
				 kernel->params[i].type->size);
	return hash_word(hash, kernel->size);
}

/* A symbol vouches for its types, but a name does not. */
static bool has_same_types(const struct signature *a, const struct signature *b)
{
	for (uint32_t i = 0; !a->symbol && i < a->param_count; i++)
		if (!layout_equal(a->params[i].type, b->params[i].type))
			return false;
	return true;
}

static void count_kernel(struct ranking *ranking, uint64_t identity, const struct limit *limit)
{
	size_t seen = ranking->seen.count;
	bool *is_over = map_get_or_add(&ranking->seen, identity, 0, sizeof(*is_over));

	ranking->kernels += ranking->seen.count - seen;
	ranking->kernels_over += !*is_over && limit_is_exceeded(limit);
	*is_over |= limit_is_exceeded(limit);
}

void ranking_add(struct ranking *ranking, const struct signature *kernel)
{
	struct ranked added = {kernel, .limit = limit_of(kernel)}, *entry;
	uint64_t identity = kernel_identity(kernel);
	size_t *place; /* In the list, plus one. */

	count_kernel(ranking, identity, &added.limit);
	if (!ranking->folds) {
		*list_push(&ranking->list) = added;
		return;
	}
	place = map_get_or_add(&ranking->entries, identity, shape_of(kernel, &added.limit),
			       sizeof(*place));
	if (!*place || !has_same_types(kernel, ranking->list.items[*place - 1].kernel)) {
		*list_push(&ranking->list) = added;
		*place = ranking->list.count;
	}
	entry = &ranking->list.items[*place - 1];
	*list_push(&entry->folded) = kernel;
	if (kernel->is_typed && !entry->kernel->is_typed)
		entry->kernel = kernel;
}

static const char *key_of(const struct signature *kernel)
{
	return kernel->symbol ? kernel->symbol : kernel->name ? kernel->name : "";
}

static int fullest_first(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;
	const struct signature *one = first->kernel, *other = second->kernel;
	int order = ORDER((unsigned __int128)second->limit.counted * first->limit.bytes,
			  (unsigned __int128)first->limit.counted * second->limit.bytes);

	if (!order && key_of(one) != key_of(other))
		order = strcmp(key_of(one), key_of(other));
	return order_first_of(
		(int[]){order, ORDER(one->target.sm, other->target.sm), ORDER(one, other)}, 3);
}

void ranking_sort(struct ranking *ranking)
{
	if (ranking->list.count)
		qsort(ranking->list.items, ranking->list.count, sizeof(*ranking->list.items),
		      fullest_first);
}

void ranking_free(struct ranking *ranking)
{
	for (size_t i = 0; i < ranking->list.count; i++)
		free(ranking->list.items[i].folded.items);
	free(ranking->list.items);
	map_free(&ranking->entries, free);
	map_free(&ranking->seen, free);
}
