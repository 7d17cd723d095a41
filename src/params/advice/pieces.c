#include "params/advice/pieces.h"

#include "params/spelling.h"

/* That of float4. What is stricter also depends on the target, and cannot be told from a hole. */
#define STRICTEST_GUESS 16

static bool last_follows_rule(const struct pieces *pieces)
{
	const struct piece *last = &pieces->list.items[pieces->list.count - 1];
	uint64_t start = pieces->list.count > 1 ? last[-1].offset + last[-1].size : 0;

	return last->offset == ROUND_UP(start, last->align);
}

static void join_last_two(struct pieces *pieces)
{
	const struct piece *last = &pieces->list.items[--pieces->list.count];
	struct piece *before = &pieces->list.items[pieces->list.count - 1];

	before->field = NULL;
	before->size = MOST(before->size, last->offset + last->size - before->offset);
	before->align = MOST(before->align, last->align);
}

static bool is_fixed(const struct layout_field *field)
{
	return field->is_base || name_is_reserved(field->name) || name_is_remark(field->name);
}

/* As Kokkos::Array<T, N> and SVector{N, T} do. A closure, which has a '#', is the user's own. */
static bool only_wraps(const struct layout_type *type, const struct layout_field *field)
{
	return field->type->size == type->size && type->name && strpbrk(type->name, "<{") &&
	       !strchr(type->name, '#');
}

static bool add_field(struct pieces *pieces, const struct layout_type *type,
		      const struct layout_field *field)
{
	size_t count = pieces->list.count;
	struct piece before = count ? pieces->list.items[count - 1] : (struct piece){0};
	struct piece piece =
		piece_packed((struct piece){field->bit_size ? NULL : field, field->offset,
					    layout_field_size(field), field->type->align,
					    .is_fixed = is_fixed(field) || only_wraps(type, field)},
			     pieces->packing);
	uint32_t align = piece.align;
	uint64_t end = before.offset + before.size;

	if (layout_is_empty(field->type) && (field->is_base || field->offset < end))
		return true;
	if (!align || field->offset < before.offset ||
	    (!field->bit_size && (field->offset % align || field->offset > ROUND_UP(end, align))))
		return false;
	*list_push(&pieces->list) = piece;
	while (pieces->list.count > 1 && !last_follows_rule(pieces))
		join_last_two(pieces);
	return last_follows_rule(pieces);
}

bool pieces_of_struct(const struct layout_type *type, struct pieces *pieces)
{
	uint32_t strictest = 1;

	if (type->kind != LAYOUT_STRUCT)
		return false;
	for (uint32_t i = 0; i < type->field_count; i++)
		if (type->fields[i].type->align > type->align)
			pieces->packing = type->align;
	for (uint32_t i = 0; i < type->field_count; i++)
		if (!add_field(pieces, type, &type->fields[i]))
			return false;
	for (size_t i = 0; i < pieces->list.count; i++)
		strictest = MOST(strictest, pieces->list.items[i].align);
	pieces->own_align = type->align > strictest ? type->align : 1;
	return pieces->list.count && type->align >= strictest &&
	       ROUND_UP(pieces_end(pieces), type->align) == type->size;
}

static uint32_t guess_align(const struct layout_field *param, uint64_t start)
{
	uint32_t align = layout_likely_align(param->offset, param->type->size);

	return param->offset > ROUND_UP(start, align) &&
			       param->offset == ROUND_UP(start, STRICTEST_GUESS)
		       ? STRICTEST_GUESS
		       : align;
}

bool pieces_of_kernel(const struct signature *kernel, struct pieces *pieces)
{
	bool is_exact = true;
	uint64_t end = 0;

	for (uint32_t i = 0; i < kernel->param_count; i++) {
		const struct layout_field *param = &kernel->params[i];
		struct piece piece = {param, 0, param->type->size, param->type->align,
				      is_fixed(param)};

		if (!piece.align) {
			piece.align = guess_align(param, end);
			is_exact = false;
		}
		piece.offset = ROUND_UP(end, piece.align);
		end = piece.offset + piece.size;
		*list_push(&pieces->list) = piece;
	}
	return is_exact;
}

uint64_t pieces_end(const struct pieces *pieces)
{
	uint64_t end = 0;

	for (size_t i = 0; i < pieces->list.count; i++)
		end = piece_end(&pieces->list.items[i], end);
	return end;
}
