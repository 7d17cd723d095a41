#include "params/advice/reorder.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/order.h"
#include "params/advice/pieces.h"

struct walk {
	struct reordering *result;
	struct map indices; /* A type's place in the result, plus one, by its name and size. */
};

static uint64_t least_size(struct walk *walk, const struct layout_type *type, const char *name,
			   uint64_t copies);

static void note_gain(struct walk *walk, struct reordered_type type)
{
	size_t *index = map_get_or_add(&walk->indices, hash_string(type.to, type.name), type.from,
				       sizeof(*index));

	if (*index) {
		walk->result->types.items[*index - 1].gain += type.gain;
		return;
	}
	*list_push(&walk->result->types) = type;
	*index = walk->result->types.count;
}

/* Each piece must be a field that leaves no hole before another of its alignment. */
static bool can_reorder(const struct pieces *pieces)
{
	for (const struct piece *piece = pieces->list.items;
	     piece < pieces->list.items + pieces->list.count; piece++)
		if (!piece->field || piece->size % piece->align ||
		    (piece->field->is_base && piece > pieces->list.items &&
		     !piece[-1].field->is_base))
			return false;
	return true;
}

static void shrink_pieces(struct walk *walk, struct pieces *pieces, uint64_t copies)
{
	for (size_t i = 0; i < pieces->list.count; i++) {
		struct piece *piece = &pieces->list.items[i];

		piece->size = least_size(walk, piece->field->type, piece->field->name, copies);
	}
}

static uint64_t least_struct(struct walk *walk, struct pieces *pieces, struct reordered_type noted,
			     uint32_t align, uint64_t copies)
{
	uint64_t end = 0;

	shrink_pieces(walk, pieces, copies);
	for (size_t i = 0; i < pieces->list.count; i++) {
		const struct piece *piece = &pieces->list.items[i];

		end = piece->field->is_base ? piece_end(piece, end) : end + piece->size;
	}
	noted.to = ROUND_UP(end, align);
	noted.gain = (ROUND_UP(pieces_end(pieces), align) - noted.to) * copies;
	if (noted.gain)
		note_gain(walk, noted);
	return noted.to;
}

static uint64_t least_size(struct walk *walk, const struct layout_type *type, const char *name,
			   uint64_t copies)
{
	struct reordered_type noted = {type->name ? type->name : name, .from = type->size};
	struct pieces pieces = {0};
	uint64_t size = type->size;

	if (type->element && type->count * type->element->size == size &&
	    type->align == type->element->align)
		return type->count * least_size(walk, type->element, name, copies * type->count);
	if (pieces_of_struct(type, &pieces) && can_reorder(&pieces))
		size = least_struct(walk, &pieces, noted, type->align, copies);
	free(pieces.list.items);
	return size;
}

static uint64_t end_by_alignment(const struct pieces *pieces)
{
	uint64_t end = 0;
	uint32_t aligns = 0;

	for (size_t i = 0; i < pieces->list.count; i++)
		aligns |= pieces->list.items[i].align;
	for (uint32_t align; aligns; aligns ^= align) {
		align = 1U << (31 - __builtin_clz(aligns));
		for (size_t i = 0; i < pieces->list.count; i++)
			if (pieces->list.items[i].align == align)
				end = piece_end(&pieces->list.items[i], end);
	}
	return end;
}

static int greatest_gain_first(const void *a, const void *b)
{
	const struct reordered_type *first = a, *second = b;

	return order_first_of(
		(int[]){ORDER(second->gain, first->gain), ORDER(second->from, first->from),
			strcmp(first->name ? first->name : "", second->name ? second->name : "")},
		3);
}

struct reordering reorder(const struct signature *kernel, const struct limit *limit)
{
	struct reordering result = {0};
	struct walk walk = {.result = &result};
	struct pieces pieces = {0};
	uint64_t in_order, before;

	pieces_of_kernel(kernel, &pieces);
	/* No order closes a hole that alignment does not explain. */
	before = LEAST(pieces_end(&pieces), limit->counted);
	shrink_pieces(&walk, &pieces, 1);
	in_order = pieces_end(&pieces);
	result.size = end_by_alignment(&pieces);
	result.changes_params = result.size < in_order;
	result.saves = before - LEAST(before, LEAST(result.size, in_order));
	result.size = limit->counted - result.saves;
	if (result.types.count)
		qsort(result.types.items, result.types.count, sizeof(*result.types.items),
		      greatest_gain_first);
	map_free(&walk.indices, free);
	free(pieces.list.items);
	return result;
}
