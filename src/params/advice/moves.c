/*
 * One field that is enough is sought everywhere. Several are found among the parameters, and then
 * each is traded for a smaller one: a parent never grows when a part of it shrinks, so moving a
 * field does as well as moving any within it, but for the padding that a packed struct would save.
 */
#include "params/advice/moves.h"

#include <stdlib.h>

#include "base/order.h"
#include "base/text.h"
#include "params/advice/pieces.h"
#include "params/spelling.h"

static const struct piece pointer = {.size = LAYOUT_POINTER_SIZE, .align = LAYOUT_POINTER_SIZE};
/* The least that anything with a pointer in it can become. */
static const struct piece packed_pointer = {.size = LAYOUT_POINTER_SIZE, .align = 1};

/* However many pieces follow an offset, they end at ROUND_UP(offset + before, align) + after. */
struct tail {
	uint64_t before, align, after;
};

/* A field's place: all that it takes to lay its parent out again in a step. */
struct slot {
	const struct slot *parent; /* NULL for a parameter. */
	const struct layout_field *field;
	size_t index; /* Among its parent's pieces. */
	unsigned depth;
	uint64_t start;
	struct tail tail;
	uint32_t others_align, packing;
};

struct search {
	const struct signature *kernel;
	uint64_t limit;
	uint64_t least_size; /* Smaller fields are passed over. */
	struct arena *arena;
	struct slot best[LAYOUT_MAX_DEPTH + 1]; /* By depth, from the parameter down to `found`. */
	const struct slot *found;
};

static struct tail tail_after(const struct piece *piece, struct tail tail)
{
	uint64_t bytes = piece->size + tail.before;

	if (piece->align >= tail.align)
		return (struct tail){0, piece->align, ROUND_UP(bytes, tail.align) + tail.after};
	return (struct tail){ROUND_UP(bytes, piece->align), tail.align, tail.after};
}

/* What a slot's parent becomes when its field becomes `part`. A kernel has no tail padding. */
static struct piece parent_with(const struct slot *slot, struct piece part)
{
	struct piece packed = piece_packed(part, slot->packing);
	uint64_t end =
		ROUND_UP(piece_end(&packed, slot->start) + slot->tail.before, slot->tail.align) +
		slot->tail.after;
	uint32_t align = slot->parent ? MOST(packed.align, slot->others_align) : 1;

	return (struct piece){.size = ROUND_UP(end, align), .align = align};
}

static uint64_t total_with(const struct slot *slot, struct piece part)
{
	for (; slot; slot = slot->parent)
		part = parent_with(slot, part);
	return part.size;
}

static bool is_worth_moving(const struct piece *piece)
{
	return piece->field && (piece->size > pointer.size || piece->align > pointer.align);
}

/* Of equal sizes the shallower is better, but a whole parameter is the last resort. */
static bool is_worse(const struct slot *a, const struct slot *b)
{
	return order_first_of((int[]){ORDER(a->field->type->size, b->field->type->size),
				      ORDER(!a->depth, !b->depth), ORDER(a->depth, b->depth)},
			      3) > 0;
}

static void consider(struct search *search, const struct slot *slot)
{
	if ((search->found && is_worse(slot, search->found)) ||
	    total_with(slot, pointer) > search->limit)
		return;
	search->found = &search->best[slot->depth];
	for (; slot; slot = slot->parent) {
		search->best[slot->depth] = *slot;
		search->best[slot->depth].parent =
			slot->depth ? &search->best[slot->depth - 1] : NULL;
	}
}

static struct slot *slots_of(const struct pieces *pieces, const struct slot *parent)
{
	struct slot *slots = memory_zeroed(pieces->list.count + 1, sizeof(*slots));
	struct tail tail = {.align = 1};
	uint32_t align = pieces->own_align;
	uint64_t end = 0;

	for (size_t i = 0; i < pieces->list.count; i++) {
		const struct piece *piece = &pieces->list.items[i];

		slots[i] = (struct slot){.parent = parent,
					 .field = piece->field,
					 .index = i,
					 .depth = parent ? parent->depth + 1 : 0,
					 .start = end,
					 .others_align = align,
					 .packing = pieces->packing};
		end = piece_end(piece, end);
		align = MOST(align, piece->align);
	}
	for (size_t i = pieces->list.count; i--;) {
		slots[i].tail = tail;
		slots[i].others_align = MOST(slots[i].others_align, tail.align);
		tail = tail_after(&pieces->list.items[i], tail);
	}
	return slots;
}

/* Looks, in these pieces and within them, for the smallest field whose move is enough. */
static void find_smallest(struct search *search, const struct pieces *pieces,
			  const struct slot *parent)
{
	struct slot *slots = slots_of(pieces, parent);

	for (size_t i = pieces->list.count; i--;) {
		const struct piece *piece = &pieces->list.items[i];
		struct pieces inner = {0};

		if (!is_worth_moving(piece) || piece->size < search->least_size ||
		    total_with(&slots[i], packed_pointer) > search->limit)
			continue;
		if (!piece->is_fixed)
			consider(search, &slots[i]);
		if (pieces_of_struct(piece->field->type, &inner))
			find_smallest(search, &inner, &slots[i]);
		free(inner.list.items);
	}
	free(slots);
}

/* Bases and anonymous members, as in source; a library's own members; and a bare type. */
static bool is_passed_through(const struct signature *kernel, const struct slot *slot)
{
	return slot->parent ? !slot->field->name || name_is_reserved(slot->field->name)
			    : kernel->form == FORM_TYPE;
}

static void add_path(struct text *path, const struct signature *kernel, const struct slot *slot,
		     bool is_last)
{
	if (slot->parent)
		add_path(path, kernel, slot->parent, false);
	if (!is_last && is_passed_through(kernel, slot))
		return;
	if (slot->field->name && !strcmp(slot->field->name, "*this")) {
		text_add(path, is_last ? "(*this)" : "this->");
		return;
	}
	spell_field(path, kernel, slot->field);
	text_add(path, is_last ? "" : ".");
}

static struct move move_of(const struct search *search)
{
	struct text path = {0};
	struct move move = {.field = search->found->field};

	add_path(&path, search->kernel, search->found, true);
	move.path = arena_string(search->arena, text_string(&path));
	text_free(&path);
	return move;
}

/*
 * Marks the fewest pieces to move, and returns how many; or 0. For each number of moves it is
 * enough to keep the earliest end so far, and a bit that says whether this piece was moved for it.
 */
static int choose_fewest(const struct pieces *pieces, const struct slot *parent, uint64_t limit,
			 size_t *chosen)
{
	uint64_t *was_moved = memory_zeroed(pieces->list.count + 1, sizeof(*was_moved));
	struct piece wholes[MOVES_MOST + 1] = {{.align = MOST(pieces->own_align, 1)}};
	struct piece packed = piece_packed(pointer, pieces->packing);
	int most = 0, count = 0;

	for (size_t i = 0; i < pieces->list.count; i++) {
		const struct piece *piece = &pieces->list.items[i];
		bool can_move = is_worth_moving(piece) && !piece->is_fixed;

		if (can_move && most < MOVES_MOST)
			wholes[++most] = (struct piece){.size = INT64_MAX};
		for (int n = most; n >= 0; n--) {
			bool moves = n && can_move &&
				     piece_end(&packed, wholes[n - 1].size) <
					     piece_end(piece, wholes[n].size);
			const struct piece *added = moves ? &packed : piece;

			wholes[n].size = piece_end(added, wholes[n - moves].size);
			wholes[n].align = MOST(added->align, wholes[n - moves].align);
			was_moved[i] |= (uint64_t)moves << n;
		}
	}
	for (; count <= most; count++) {
		if (parent)
			wholes[count].size = ROUND_UP(wholes[count].size, wholes[count].align);
		if (total_with(parent, wholes[count]) <= limit)
			break;
	}
	for (size_t i = pieces->list.count, n = count; count <= most && n && i--;)
		if (was_moved[i] >> n & 1)
			chosen[--n] = i;
	free(was_moved);
	return count <= most ? count : 0;
}

/* Trades each chosen piece for the smallest field that will do, while the others stay moved. */
static void trade_down(struct search *search, struct pieces *pieces, const struct slot *parent,
		       const size_t *chosen, struct plan *plan)
{
	struct piece *items = pieces->list.items, originals[MOVES_MOST];

	for (uint32_t i = 0; i < plan->count; i++) {
		originals[i] = items[chosen[i]];
		items[chosen[i]] = piece_packed(pointer, pieces->packing);
	}
	for (uint32_t i = 0; i < plan->count; i++) {
		struct piece part = pointer;
		const struct slot *slot;

		items[chosen[i]] = originals[i];
		search->found = NULL;
		find_smallest(search, pieces, parent);
		/* The chosen piece itself is enough. */
		if (!search->found)
			__builtin_unreachable();
		plan->moves[i] = move_of(search);
		plan->size = total_with(search->found, pointer);
		for (slot = search->found; slot->depth > (parent ? parent->depth + 1 : 0);
		     slot = slot->parent)
			part = parent_with(slot, part);
		items[slot->index] = piece_packed(part, pieces->packing);
	}
}

static int largest_first(const void *a, const void *b)
{
	const struct move *first = a, *second = b;
	int order = ORDER(second->field->type->size, first->field->type->size);

	return order ? order : strverscmp(first->path, second->path);
}

static void plan_found(const struct search *search, struct plan *plan)
{
	plan->count = 1;
	plan->moves = arena_take(search->arena, 1, sizeof(*plan->moves));
	plan->moves[0] = move_of(search);
	plan->size = total_with(search->found, pointer);
}

static void plan_among(struct search *search, struct pieces *pieces, const struct slot *parent,
		       struct plan *plan)
{
	size_t chosen[MOVES_MOST] = {0};

	plan->count = choose_fewest(pieces, parent, search->limit, chosen);
	if (!plan->count)
		return;
	plan->moves = arena_take(search->arena, plan->count, sizeof(*plan->moves));
	trade_down(search, pieces, parent, chosen, plan);
	qsort(plan->moves, plan->count, sizeof(*plan->moves), largest_first);
}

/*
 * For the parameters, or with a parent for its members. Where they are not enough, the members of
 * one that is fixed may be. To move a parent's only member would not be to keep the parent.
 */
static void make_plan(struct search *search, const struct slot *parent, struct plan *plan)
{
	struct pieces pieces = {0};
	struct slot *slots;
	bool is_wrapper;

	if (!parent)
		pieces_of_kernel(search->kernel, &pieces);
	else if (!pieces_of_struct(parent->field->type, &pieces))
		pieces.list.count = 0;
	is_wrapper = parent && pieces.list.count == 1;
	if (pieces.list.count && !is_wrapper)
		plan_among(search, &pieces, parent, plan);
	slots = slots_of(&pieces, parent);
	for (size_t i = 0; !plan->count && i < pieces.list.count; i++)
		if (slots[i].field && (is_wrapper || pieces.list.items[i].is_fixed))
			make_plan(search, &slots[i], plan);
	free(slots);
	free(pieces.list.items);
}

static void plan_fewest(struct search *search, struct plan *plan)
{
	struct pieces pieces = {0};

	pieces_of_kernel(search->kernel, &pieces);
	find_smallest(search, &pieces, NULL);
	if (search->found)
		plan_found(search, plan);
	else
		make_plan(search, NULL, plan);
	free(pieces.list.items);
}

static void plan_largest(struct search *search, const struct move *known, struct plan *plan)
{
	struct pieces pieces = {0};

	pieces_of_kernel(search->kernel, &pieces);
	for (size_t i = 0; i < pieces.list.count; i++)
		search->least_size = MOST(search->least_size, pieces.list.items[i].size / 2 + 1);
	search->found = NULL;
	find_smallest(search, &pieces, NULL);
	if (search->found && search->found->field->type->size > known->field->type->size &&
	    (search->found->depth || search->kernel->form != FORM_TYPE))
		plan_found(search, plan);
	free(pieces.list.items);
}

struct moves moves_to_fit(const struct signature *kernel, uint64_t limit, struct arena *arena)
{
	struct search outer = {.kernel = kernel, .limit = limit, .arena = arena}, inner = outer;
	struct moves moves = {0};

	plan_fewest(&outer, &moves.fewest);
	if (moves.fewest.count != 1)
		return moves;
	make_plan(&inner, outer.found, &moves.members);
	plan_largest(&outer, moves.fewest.moves, &moves.largest);
	return moves;
}
