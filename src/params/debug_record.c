#include "params/debug_record.h"

#include <errno.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "params/debug_names.h"

#define MOST_VIRTUAL_BASES 256

struct record {
	struct debug_layouts *layouts;
	struct layout_type *type;
	struct converted *converted;
	LIST(struct layout_field) fields;
	LIST(const struct converted *) virtual_bases;
	bool is_lambda;
};

/* Where the last of the fields ends, which leaves out tail padding. */
static uint64_t data_end(const struct layout_field *fields, size_t count)
{
	uint64_t end = 0;

	for (size_t i = 0; i < count; i++)
		end = MOST(end, fields[i].offset + layout_field_size(&fields[i]));
	return end;
}

static const struct layout_type *resized(struct record *record, const struct layout_type *type,
					 uint64_t size)
{
	struct layout_type *copy;

	if (type->size == size)
		return type;
	copy = layout_copy(record->layouts->arena, type);
	copy->size = size;
	return copy;
}

static const struct layout_type *realigned(struct record *record, const struct layout_type *type,
					   uint32_t align)
{
	struct layout_type *copy;

	if (align <= type->align)
		return type;
	copy = layout_copy(record->layouts->arena, type);
	copy->align = align;
	return copy;
}

/* Before DWARF 3, an expression that adds it to the address of the record. */
static bool read_offset(Dwarf_Die *member, uint64_t *offset)
{
	Dwarf_Attribute location;
	Dwarf_Op *steps;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(member, DW_AT_data_member_location, &location) ||
	    !dwarf_formudata(&location, offset))
		return true;
	if (dwarf_getlocation(&location, &steps, &count) || count != 1 ||
	    steps->atom != DW_OP_plus_uconst)
		return false;
	*offset = steps->number;
	return true;
}

static bool read_place(Dwarf_Die *member, struct layout_field *field)
{
	uint64_t bits = entry_number(member, DW_AT_bit_size, 0), first;

	if (!read_offset(member, &field->offset) || field->offset > LAYOUT_MAX_SIZE ||
	    bits > UINT16_MAX)
		return false;
	first = 8 * field->offset + entry_number(member, DW_AT_data_bit_offset, 0);
	/* The older way counts down from the top of a word. Packing can make it negative. */
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		first += 8 * entry_number(member, DW_AT_byte_size, field->type->size) -
			 entry_number(member, DW_AT_bit_offset, 0) - bits;
	field->offset = first / 8;
	field->bit_offset = bits ? first % 8 : 0;
	field->bit_size = bits;
	return true;
}

static void add_virtual_base(struct record *record, const struct converted *base)
{
	for (size_t i = 0; i < record->virtual_bases.count; i++)
		if (record->virtual_bases.items[i]->as_base == base->as_base)
			return;
	if (base->as_base && record->virtual_bases.count < MOST_VIRTUAL_BASES)
		*list_push(&record->virtual_bases) = base;
}

/* Returns whether it lies at a fixed place. */
static bool inherit(struct record *record, Dwarf_Die *member, const struct converted *base)
{
	bool is_virtual = entry_number(member, DW_AT_virtuality, 0);

	if (is_virtual)
		add_virtual_base(record, base);
	for (uint32_t i = 0; i < base->virtual_count; i++)
		add_virtual_base(record, base->virtual_bases[i]);
	return !is_virtual;
}

static void name_field(struct record *record, struct layout_field *field, const char *name)
{
	const struct layout_type *type = field->type;

	if (name && (starts_with(name, "_vptr.") || starts_with(name, "_vptr$")))
		name = "__vptr";
	field->name = field->is_base ? NULL : arena_string(record->layouts->arena, name);
	if (!record->is_lambda || !name || *name != 'f')
		return;
	record->converted->layout.has_unnamed_captures = true;
	if (type->field_count == 1 && type->name &&
	    starts_with(type->name, "__nv_lambda_array_wrapper<"))
		field->type = type->fields[0].type;
}

static int read_field(struct record *record, Dwarf_Die *member)
{
	const char *name = entry_string(member, DW_AT_name), *owner = record->type->name;
	const struct converted *part = debug_layout_part(record->layouts, member, owner);
	struct debug_layout *whole = &record->converted->layout;
	struct layout_field field = {.is_base = dwarf_tag(member) == DW_TAG_inheritance};

	if (!part)
		return -EINVAL;
	whole->undefined = whole->undefined ? whole->undefined : part->layout.undefined;
	whole->has_unnamed_captures |= part->layout.has_unnamed_captures;
	if (field.is_base && !inherit(record, member, part))
		return 0;
	if (record->layouts->on_device && name)
		field.is_base |= starts_with(name, "__b_") || starts_with(name, "__v_");
	field.type = field.is_base && part->as_base ? part->as_base : part->layout.type;
	field.type = realigned(record, field.type, debug_stated_align(member));
	name_field(record, &field, name);
	if (!read_place(member, &field))
		return error_explain(&record->layouts->why, EINVAL,
				     "field '%.200s' of '%.200s' has no place that can be read",
				     name ? name : "(unnamed)", owner ? owner : "(unnamed)");
	*list_push(&record->fields) = field;
	return 0;
}

static bool takes_space(Dwarf_Die *member)
{
	int tag = dwarf_tag(member);

	/* Before DWARF 5 a static member is told by these. */
	return tag == DW_TAG_inheritance ||
	       (tag == DW_TAG_member && !entry_flag(member, DW_AT_declaration) &&
		!entry_flag(member, DW_AT_external));
}

/*
 * A field of a type that is only declared reaches to the next. A base ends where its tail padding
 * has been used again.
 */
static void fit_fields(struct record *record)
{
	uint64_t next = record->type->size;

	for (size_t i = record->fields.count; i--;) {
		struct layout_field *field = &record->fields.items[i];
		const struct layout_type *type = field->type;
		uint64_t room = (next >= field->offset ? next : record->type->size) - field->offset;

		if (field->offset > record->type->size)
			continue;
		if (type->kind == LAYOUT_OPAQUE && !type->size)
			field->type = resized(record, type, room);
		else if (field->is_base && type->size > room)
			field->type =
				resized(record, type,
					MOST(room, data_end(type->fields, type->field_count)));
		if (record->type->kind == LAYOUT_STRUCT && field->type->size)
			next = field->offset;
	}
}

/* The least alignment, from `align` up, that takes `end` to `offset`; else `align`. */
static uint32_t align_between(uint64_t end, uint64_t offset, uint32_t align)
{
	for (uint64_t more = MOST(align, 1); more <= LEAST(offset, 4096); more *= 2)
		if (ROUND_UP(end, more) == offset)
			return more;
	return align;
}

/* CUDA's float4 and its like leave no hole that would show their alignment. */
static bool is_aligned_vector(const struct record *record)
{
	size_t count = record->fields.count;
	const char *name = record->type->name;

	return name && (count == 2 || count == 4) &&
	       !strcmp(name + strspn(name, "abcdefghilnorstu"), count == 2 ? "2" : "4") &&
	       record->fields.items[0].name && !strcmp(record->fields.items[0].name, "x");
}

/* Only holes and tail padding show what alignas did. */
static uint32_t guess_alignments(struct record *record)
{
	uint64_t end = 0, size = record->type->size;
	bool after_bits = false;

	for (size_t i = 0; i < record->fields.count; i++) {
		struct layout_field *field = &record->fields.items[i];

		after_bits |= field->bit_size;
		if (!after_bits && end < field->offset)
			field->type =
				realigned(record, field->type,
					  align_between(end, field->offset, field->type->align));
		end = MOST(end, field->offset + layout_field_size(field));
	}
	if (is_aligned_vector(record))
		return LEAST(size & -size, 16);
	return after_bits ? 1 : align_between(end, size, 1);
}

/* That of its fields, but no more than their offsets and its size allow if it was packed. */
static uint32_t derive_align(struct record *record, uint32_t least)
{
	uint64_t size = record->type->size, most = size ? size & -size : UINT32_MAX;
	uint32_t align = MOST(least, 1);

	for (size_t i = 0; i < record->fields.count; i++) {
		const struct layout_field *field = &record->fields.items[i];

		if (!field->type->align)
			return 0;
		align = MOST(align, field->type->align);
		if (!field->bit_size && field->offset % field->type->align)
			most = LEAST(most, field->offset & -field->offset);
	}
	return LEAST(align, most);
}

static int finish(struct record *record, struct layout_type *type)
{
	struct layout_field *fields =
		arena_take(record->layouts->arena, record->fields.count, sizeof(*fields));

	for (size_t i = 0; i < record->fields.count; i++)
		fields[i] = record->fields.items[i];
	type->fields = fields;
	type->field_count = record->fields.count;
	return layout_finish(type, &record->layouts->why);
}

/*
 * DWARF finds virtual bases through the vtable, so they are placed as the ABI places them. If
 * that does not come to the right size, as where they share a vtable, they stay one opaque field.
 */
static void place_virtual_bases(struct record *record, uint64_t start)
{
	size_t fixed = record->fields.count;
	uint64_t end = start, size = record->type->size;
	uint32_t align;

	for (size_t i = 0; i < record->virtual_bases.count; i++) {
		const struct layout_type *base = record->virtual_bases.items[i]->as_base;
		uint64_t offset = base->size ? ROUND_UP(end, MOST(base->align, 1)) : 0;

		*list_push(&record->fields) =
			(struct layout_field){.type = base, .offset = offset, .is_base = true};
		end = MOST(end, offset + base->size);
	}
	align = derive_align(record, record->type->align);
	if (ROUND_UP(end, MOST(align, 1)) == size)
		return;
	record->fields.count = fixed;
	if (start < size)
		*list_push(&record->fields) = (struct layout_field){
			.type = debug_layout_opaque(record->layouts->arena, "(virtual bases)",
						    size - start),
			.offset = start,
			.is_base = true};
}

/* As a base, an empty class takes no space, and any leaves its virtual bases to the derived. */
static int make_base(struct record *record)
{
	struct converted *converted = record->converted;
	uint64_t end = data_end(record->fields.items, record->fields.count);
	size_t count = record->virtual_bases.count;
	struct layout_type *base;
	int rc;

	converted->as_base = record->type;
	if (!count && (end || record->type->size > MOST(record->type->align, 1)))
		return 0;
	converted->as_base = base = layout_copy(record->layouts->arena, record->type);
	base->size = end;
	base->align = base->align ? base->align : derive_align(record, 1);
	rc = finish(record, base);
	if (rc < 0 || !count)
		return rc;
	converted->virtual_count = count;
	converted->virtual_bases =
		memcpy(arena_take(&record->layouts->scratch, count, sizeof(void *)),
		       record->virtual_bases.items, count * sizeof(void *));
	place_virtual_bases(record, end);
	return 0;
}

int debug_record_read(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type,
		      struct converted *converted)
{
	struct record record = {layouts, type, converted,
				.is_lambda =
					debug_is_lambda_wrapper(entry_string(die, DW_AT_name))};
	uint32_t least = 1;
	Dwarf_Die member;
	int rc = 0;

	type->kind = dwarf_tag(die) == DW_TAG_union_type ? LAYOUT_UNION : LAYOUT_STRUCT;
	entry_for_each_child(&member, die)
		if (takes_space(&member) && (rc = read_field(&record, &member)) < 0)
			break;
	if (!rc) {
		fit_fields(&record);
		least = layouts->on_device ? guess_alignments(&record) : 1;
		rc = make_base(&record);
	}
	if (!rc) {
		type->align = type->align ? type->align : derive_align(&record, least);
		rc = finish(&record, type);
	}
	free(record.fields.items);
	free(record.virtual_bases.items);
	return rc;
}
