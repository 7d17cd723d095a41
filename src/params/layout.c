#include "params/layout.h"

#include <errno.h>
#include <string.h>

#define NAME "%.200s"

static const char *shown(const char *name)
{
	return name ? name : "(unnamed)";
}

int layout_too_deep(const char *name, struct error *err)
{
	return error_explain(err, E2BIG, "type '" NAME "' is nested past the limit of %d levels",
			     shown(name), LAYOUT_MAX_DEPTH);
}

static int check_parts(const struct layout_type *type, struct error *err)
{
	uint64_t bytes;

	if (type->size > LAYOUT_MAX_SIZE)
		return error_explain(err, E2BIG,
				     "type '" NAME "' has %lu bytes, over the limit of 1 TiB",
				     shown(type->name), type->size);
	if (type->element && (__builtin_mul_overflow(type->count, type->element->size, &bytes) ||
			      bytes > type->size))
		return error_explain(
			err, EINVAL,
			"%lu elements of %lu bytes do not fit in the %lu of '" NAME "'",
			type->count, type->element->size, type->size, shown(type->name));
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct layout_field *field = &type->fields[i];

		bytes = layout_field_size(field);
		if (field->offset > type->size || bytes > type->size - field->offset)
			return error_explain(err, EINVAL,
					     "field '" NAME "' has %lu bytes at offset %lu, "
					     "but '" NAME "' has only %lu",
					     shown(field->name), bytes, field->offset,
					     shown(type->name), type->size);
	}
	return 0;
}

int layout_finish(struct layout_type *type, struct error *err)
{
	uint32_t parts = type->element ? 1 : type->field_count, align = 1;
	uint64_t nodes = 0;
	int rc = check_parts(type, err);

	if (rc < 0)
		return rc;
	type->depth = 0;
	for (uint32_t i = 0; i < parts; i++) {
		const struct layout_type *part =
			type->element ? type->element : type->fields[i].type;

		type->depth = MOST(type->depth, part->depth + 1);
		nodes += part->nodes + 1;
		align = align && part->align ? MOST(align, part->align) : 0;
	}
	if (type->depth > LAYOUT_MAX_DEPTH)
		return layout_too_deep(type->name, err);
	if (nodes > LAYOUT_MAX_NODES)
		return error_explain(err, E2BIG,
				     "type '" NAME "' unfolds to more than the limit of %d fields",
				     shown(type->name), LAYOUT_MAX_NODES);
	type->nodes = nodes;
	if (!type->align)
		type->align = align;
	return 0;
}

bool layout_is_empty(const struct layout_type *type)
{
	if (type->kind != LAYOUT_STRUCT || type->size > 1)
		return false;
	for (uint32_t i = 0; i < type->field_count; i++)
		if (!type->fields[i].is_base || !layout_is_empty(type->fields[i].type))
			return false;
	return true;
}

static bool same_name(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

static bool same_field(const struct layout_field *a, const struct layout_field *b)
{
	return a->offset == b->offset && a->bit_offset == b->bit_offset &&
	       a->bit_size == b->bit_size && a->is_base == b->is_base &&
	       same_name(a->name, b->name) && layout_equal(a->type, b->type);
}

bool layout_equal(const struct layout_type *a, const struct layout_type *b)
{
	if (a == b)
		return true;
	if (!a || !b || a->kind != b->kind || a->size != b->size || a->count != b->count ||
	    a->field_count != b->field_count || !same_name(a->name, b->name))
		return false;
	for (uint32_t i = 0; i < a->field_count; i++)
		if (!same_field(&a->fields[i], &b->fields[i]))
			return false;
	return layout_equal(a->element, b->element);
}

const char *layout_kind_name(enum layout_kind kind)
{
	static const char *const names[LAYOUT_KINDS] = {
		"opaque",  "signed", "unsigned", "real",  "bool",
		"pointer", "struct", "union",	 "array",
	};

	return names[kind];
}
