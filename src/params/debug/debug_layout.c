#include "params/debug/debug_layout.h"

#include <errno.h>

#include "base/prefix.h"
#include "params/debug/debug_names.h"
#include "params/debug/debug_record.h"

#define MOST_QUALIFIERS 32
#define POINTER_SIZE 8

static const char *shown(const char *name)
{
	return name ? name : "(unnamed)";
}

static const char *name_of(struct debug_layouts *layouts, Dwarf_Die *type)
{
	struct text name = {0};
	const char *kept;

	debug_name_type(&name, &layouts->scopes, type);
	kept = name.length ? arena_bytes(layouts->arena, name.bytes, name.length) : NULL;
	text_free(&name);
	return kept;
}

const struct layout_type *debug_layout_opaque(struct arena *arena, const char *name, uint64_t size)
{
	return layout_copy(arena, &(struct layout_type){.name = name, .size = size});
}

/* As entry_walk gives it for what lies inside the entry. 0 if no other unit can define it. */
static uint64_t scope_inside(struct debug_layouts *layouts, Dwarf_Die *die, int depth)
{
	Dwarf_Die declaration = entry_declaration(*die),
		  *outer = scopes_around(&layouts->scopes, &declaration);
	const char *name = entry_string(die, DW_AT_name);
	uint64_t scope =
		outer && depth < MOST_QUALIFIERS ? scope_inside(layouts, outer, depth + 1) : 0;

	return name && (scope || !outer) ? entry_scope(scope, name, strlen(name)) : 0;
}

static bool note_definition(void *context, Dwarf_Die *die, uint64_t scope)
{
	struct debug_layouts *layouts = context;
	const char *name;

	if (!entry_is_record(die) && dwarf_tag(die) != DW_TAG_namespace)
		return false;
	name = entry_string(die, DW_AT_name);
	if (name && dwarf_hasattr(die, DW_AT_byte_size)) {
		scope = dwarf_hasattr(die, DW_AT_specification)
				? scope_inside(layouts, die, 0)
				: entry_scope(scope, name, strlen(name));
		if (scope && !map_get(&layouts->definitions, scope, 0))
			map_put(&layouts->definitions, scope, 0,
				memcpy(arena_take(&layouts->scratch, 1, sizeof(*die)), die,
				       sizeof(*die)));
	}
	return name;
}

/* Compilers describe some classes only in the unit that has their vtable or constructor. */
static Dwarf_Die *find_definition(struct debug_layouts *layouts, Dwarf_Die *declaration)
{
	if (!layouts->has_definitions)
		dwarf_file_walk(layouts->file, note_definition, layouts);
	layouts->has_definitions = true;
	return map_get(&layouts->definitions, scope_inside(layouts, declaration, 0), 0);
}

static uint32_t natural_align(uint64_t size)
{
	return size ? LEAST(size & -size, 64) : 1;
}

static void read_number(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type)
{
	static const enum layout_kind kinds[] = {
		[DW_ATE_address] = LAYOUT_POINTER,
		[DW_ATE_boolean] = LAYOUT_BOOL,
		[DW_ATE_float] = LAYOUT_REAL,
		[DW_ATE_signed] = LAYOUT_SIGNED,
		[DW_ATE_signed_char] = LAYOUT_SIGNED,
		[DW_ATE_unsigned] = LAYOUT_UNSIGNED,
		[DW_ATE_unsigned_char] = LAYOUT_UNSIGNED,
		[DW_ATE_UTF] = LAYOUT_UNSIGNED,
	};
	uint64_t encoding = entry_number(die, DW_AT_encoding, 0);
	struct layout_type half = {.kind = LAYOUT_REAL, .size = type->size / 2};

	type->kind = encoding < ARRAY_SIZE(kinds) ? kinds[encoding] : LAYOUT_OPAQUE;
	if (encoding != DW_ATE_complex_float)
		return;
	half.name = half.size == 4 ? "float" : half.size == 8 ? "double" : "long double";
	half.align = natural_align(half.size);
	type->kind = LAYOUT_ARRAY;
	type->element = layout_copy(layouts->arena, &half);
	type->count = 2;
	type->align = half.align;
}

static void read_enum(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type)
{
	Dwarf_Die number;

	type->kind = LAYOUT_SIGNED;
	if (entry_type(die, &number) && debug_peel(&number)) {
		type->size = type->size ? type->size : entry_number(&number, DW_AT_byte_size, 0);
		read_number(layouts, &number, type);
	}
}

static void read_member_pointer(Dwarf_Die *die, struct layout_type *type)
{
	Dwarf_Die member;
	bool is_function = entry_type(die, &member) && debug_peel(&member) &&
			   dwarf_tag(&member) == DW_TAG_subroutine_type;

	/* An offset; or a function, and what to add to `this`. */
	type->kind = is_function ? LAYOUT_OPAQUE : LAYOUT_SIGNED;
	type->size = POINTER_SIZE << is_function;
	type->align = POINTER_SIZE;
}

/* A row of "float[2][3]" is "float[3]". */
static const char *row_name(struct arena *arena, const char *name, uint64_t count)
{
	struct text row = {0};
	const char *found;

	text_format(&row, "[%lu][", count);
	found = name ? strstr(name, text_string(&row)) : NULL;
	if (found) {
		const char *rest = found + row.length - 1;

		row.length = 0;
		text_append(&row, name, found - name);
		text_add(&row, rest);
	}
	name = found ? arena_string(arena, text_string(&row)) : NULL;
	text_free(&row);
	return name;
}

/* Makes `type` an array over this range and those after it. */
static int read_dimensions(struct debug_layouts *layouts, Dwarf_Die range, struct layout_type *type,
			   const struct layout_type *element, unsigned depth)
{
	type->kind = LAYOUT_ARRAY;
	type->count = debug_range_count(&range);
	type->element = element;
	if (depth > LAYOUT_MAX_DEPTH)
		return layout_too_deep(element->name, &layouts->why);
	if (entry_next(&range)) {
		struct layout_type *row = arena_take(layouts->arena, 1, sizeof(*row));
		int rc;

		row->name = row_name(layouts->arena, type->name, type->count);
		rc = read_dimensions(layouts, range, row, element, depth + 1);
		if (rc < 0)
			return rc;
		type->element = row;
	}
	if (__builtin_mul_overflow(type->count, type->element->size, &type->size))
		type->size = UINT64_MAX;
	return layout_finish(type, &layouts->why);
}

static int read_array(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type,
		      struct converted *array)
{
	const struct converted *element = debug_layout_part(layouts, die, type->name);
	uint64_t stated_size = type->size;
	Dwarf_Die range;
	int rc;

	if (!element)
		return -EINVAL;
	array->layout = element->layout;
	array->layout.type = NULL;
	array->heritage = element->heritage;
	if (element->layout.is_unsized || dwarf_child(die, &range))
		return 0;
	rc = read_dimensions(layouts, range, type, element->layout.type, 0);
	if (dwarf_hasattr(die, DW_AT_GNU_vector)) {
		/* One of three elements has room for four. */
		type->size = MOST(type->size, stated_size);
		type->align = natural_align(type->size);
	}
	return rc;
}

static int read_type(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type,
		     struct converted *converted)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		if (dwarf_hasattr(die, DW_AT_byte_size))
			return debug_record_read(layouts, die, type, converted);
		converted->layout.undefined = shown(type->name);
		converted->layout.is_unsized = true;
		return 0;
	case DW_TAG_array_type:
		return read_array(layouts, die, type, converted);
	case DW_TAG_base_type:
		read_number(layouts, die, type);
		break;
	case DW_TAG_enumeration_type:
		read_enum(layouts, die, type);
		break;
	case DW_TAG_ptr_to_member_type:
		read_member_pointer(die, type);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
		type->kind = LAYOUT_POINTER;
		type->size = type->size ? type->size : POINTER_SIZE;
		break;
	default:
		return error_explain(&layouts->why, EINVAL, "the type at offset %#lx is damaged",
				     dwarf_dieoffset(die));
	}
	type->align = type->align ? type->align : natural_align(type->size);
	return 0;
}

static int read_plain(struct debug_layouts *layouts, Dwarf_Die *die, struct converted *converted)
{
	struct layout_type *type = arena_take(layouts->arena, 1, sizeof(*type));
	int rc;

	type->name = name_of(layouts, die);
	type->size = entry_number(die, DW_AT_byte_size, 0);
	type->align = debug_stated_align(die);
	layouts->depth++;
	rc = read_type(layouts, die, type, converted);
	layouts->depth--;
	if (!rc)
		rc = layout_finish(type, &layouts->why);
	if (!rc)
		converted->layout.type = type;
	return rc;
}

static const struct converted *convert(struct debug_layouts *layouts, Dwarf_Die *die);

/* It shares its parts with what it means. */
static int read_alias(struct debug_layouts *layouts, Dwarf_Die *die, struct converted *converted)
{
	const struct converted *meant;
	struct layout_type *type;
	Dwarf_Die inner = *die;
	uint32_t align = 0;

	if (!debug_peel(&inner))
		return error_explain(&layouts->why, EINVAL,
				     "type '%.200s' is defined as itself, or as nothing",
				     shown(entry_string(die, DW_AT_name)));
	meant = convert(layouts, &inner);
	if (!meant)
		return -EINVAL;
	for (inner = *die; !align && debug_is_alias(&inner); entry_type(&inner, &inner))
		align = debug_stated_align(&inner);
	type = layout_copy(layouts->arena, meant->layout.type);
	type->name = name_of(layouts, die);
	type->align = align ? align : type->align;
	*converted = *meant;
	converted->layout.type = type;
	return 0;
}

static const struct converted *convert(struct debug_layouts *layouts, Dwarf_Die *die)
{
	struct converted *converted;
	Dwarf_Die *definition;

	if (entry_is_record(die) && !dwarf_hasattr(die, DW_AT_byte_size) &&
	    (definition = find_definition(layouts, die)))
		die = definition;
	converted = map_get(&layouts->known, (uintptr_t)die->addr, 0);
	if (converted && converted->layout.type)
		return converted;
	if (converted && converted->failure) {
		error_explain(&layouts->why, EINVAL, "%s", converted->failure);
		return NULL;
	}
	if (converted) {
		error_explain(&layouts->why, ELOOP, "type '%.200s' contains itself",
			      shown(name_of(layouts, die)));
		return NULL;
	}
	if (layouts->depth > LAYOUT_MAX_DEPTH) {
		layouts->went_too_deep = true;
		return NULL;
	}
	converted = arena_take(&layouts->scratch, 1, sizeof(*converted));
	map_put(&layouts->known, (uintptr_t)die->addr, 0, converted);
	if (!(debug_is_alias(die) ? read_alias : read_plain)(layouts, die, converted))
		return converted;
	/* A type that was reached too deep may be sound where it stands alone. */
	if (layouts->went_too_deep)
		map_remove(&layouts->known, (uintptr_t)die->addr, 0);
	else
		converted->failure = arena_string(&layouts->scratch, layouts->why.message);
	return NULL;
}

const struct converted *debug_layout_part(struct debug_layouts *layouts, Dwarf_Die *die,
					  const char *owner)
{
	Dwarf_Die type;

	if (entry_type(die, &type))
		return convert(layouts, &type);
	error_explain(&layouts->why, EINVAL, "a part of '%.200s' has no type that can be read",
		      shown(owner));
	return NULL;
}

const struct debug_layout *debug_layout_of(struct debug_layouts *layouts, Dwarf_Die *type)
{
	const struct converted *converted = convert(layouts, type);

	if (layouts->went_too_deep)
		layout_too_deep(name_of(layouts, type), &layouts->why);
	layouts->went_too_deep = false;
	return converted ? &converted->layout : NULL;
}

void debug_layouts_free(struct debug_layouts *layouts)
{
	scopes_free(&layouts->scopes);
	map_free(&layouts->known, NULL);
	map_free(&layouts->definitions, NULL);
	arena_free(&layouts->scratch);
}
