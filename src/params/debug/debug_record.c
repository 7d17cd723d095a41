#include "params/debug/debug_record.h"

#include <errno.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "params/debug/debug_names.h"

struct record {
	struct debug_layouts *layouts;
	struct layout_type *type;
	struct converted *converted;
	struct heritage *heritage;
	field_list fields;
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

static void name_field(struct record *record, struct layout_field *field, const char *name)
{
	const struct layout_type *type = field->type;

	if (name && (starts_with(name, "_vptr.") || starts_with(name, "_vptr$"))) {
		name = "__vptr";
		record->heritage->has_vptr = record->heritage->is_not_pod = true;
	}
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
	bool is_virtual = entry_number(member, DW_AT_virtuality, 0);
	struct heritage *heritage = record->heritage;
	struct layout_field field = {.is_base = dwarf_tag(member) == DW_TAG_inheritance};
	uint64_t size;

	if (!part)
		return -EINVAL;
	whole->undefined = whole->undefined ? whole->undefined : part->layout.undefined;
	whole->has_unnamed_captures |= part->layout.has_unnamed_captures;
	if (field.is_base && part->heritage)
		heritage_inherit(heritage, part->heritage, is_virtual);
	if (field.is_base && is_virtual)
		return 0;
	if (record->layouts->on_device && name)
		field.is_base |= starts_with(name, "__b_") || starts_with(name, "__v_");
	field.type = field.is_base && part->heritage ? part->heritage->as_base : part->layout.type;
	field.type = realigned(record, field.type, debug_stated_align(member));
	name_field(record, &field, name);
	if (!read_place(member, &field))
		return error_explain(&record->layouts->why, EINVAL,
				     "field '%.200s' of '%.200s' has no place that can be read",
				     name ? name : "(unnamed)", owner ? owner : "(unnamed)");
	*list_push(&record->fields) = field;
	heritage->is_not_pod |= part->heritage && part->heritage->is_not_pod;
	size = field.is_base && part->heritage ? part->heritage->end : layout_field_size(&field);
	heritage->end = MOST(heritage->end, field.offset + size);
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

/* As far as DWARF shows: a private member, or a constructor, destructor or assignment. */
static bool rules_out_pod(Dwarf_Die *record, Dwarf_Die *member)
{
	const char *name = entry_string(member, DW_AT_name),
		   *own = entry_string(record, DW_AT_name);
	int usual = dwarf_tag(record) == DW_TAG_class_type ? DW_ACCESS_private : DW_ACCESS_public;

	if (takes_space(member))
		return entry_number(member, DW_AT_accessibility, usual) != DW_ACCESS_public;
	return dwarf_tag(member) == DW_TAG_subprogram && name &&
	       !entry_flag(member, DW_AT_artificial) &&
	       (*name == '~' || !strcmp(name, "operator=") ||
		(own && strcspn(name, "<") == strcspn(own, "<") &&
		 !strncmp(name, own, strcspn(own, "<"))));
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

/* If the ABI's rules do not come to the right size, they stay one opaque field. */
static void place_virtual_bases(struct record *record)
{
	uint64_t start = record->heritage->end, size = record->type->size;
	size_t fixed = record->fields.count;
	uint64_t end = heritage_add_virtual_bases(record->heritage, &record->fields);
	uint32_t align = derive_align(record, record->type->align);

	if (ROUND_UP(end, MOST(align, 1)) != size) {
		const struct layout_type *rest = debug_layout_opaque(
			record->layouts->arena, "(virtual bases)", size - LEAST(start, size));

		record->fields.count = fixed;
		*list_push(&record->fields) =
			(struct layout_field){.type = rest, .offset = start, .is_base = true};
	}
	fit_fields(record);
}

/* As a base, an empty class takes no space, and any leaves its virtual bases to the derived. */
static int make_base(struct record *record)
{
	struct heritage *heritage = record->heritage;
	struct layout_type *type = record->type, *base;
	uint64_t end;
	int rc;

	heritage_add_primary(heritage, &record->fields);
	end = data_end(record->fields.items, record->fields.count);
	heritage->as_base = type;
	if (end && !heritage->is_not_pod)
		heritage->end = type->size;
	if (!heritage->virtual_bases.count && (end || type->size > MOST(type->align, 1)))
		return 0;
	heritage->as_base = base = layout_copy(record->layouts->arena, type);
	/* gcc states the whole's alignment, which may come from a virtual base. */
	base->align = derive_align(record, heritage->virtual_bases.count ? 1 : type->align);
	base->size = end;
	rc = finish(record, base);
	if (!rc && heritage->virtual_bases.count)
		place_virtual_bases(record);
	return rc;
}

/* The list is moved to where it lasts as long as the heritage does. */
static void keep_heritage(struct record *record)
{
	struct virtual_base *bases = record->heritage->virtual_bases.items;
	size_t size = record->heritage->virtual_bases.count * sizeof(*bases);

	if (bases)
		record->heritage->virtual_bases.items =
			memcpy(arena_take(&record->layouts->scratch, 1, size), bases, size);
	free(bases);
	record->converted->heritage = record->heritage;
}

int debug_record_read(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type,
		      struct converted *converted)
{
	struct record record = {
		layouts, type, converted, arena_take(&layouts->scratch, 1, sizeof(struct heritage)),
		.is_lambda = debug_is_lambda_wrapper(entry_string(die, DW_AT_name))};
	uint32_t least = 1;
	Dwarf_Die member;
	int rc = 0;

	type->kind = dwarf_tag(die) == DW_TAG_union_type ? LAYOUT_UNION : LAYOUT_STRUCT;
	entry_for_each_child(&member, die) {
		record.heritage->is_not_pod |= rules_out_pod(die, &member);
		if (takes_space(&member) && (rc = read_field(&record, &member)) < 0)
			break;
	}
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
	keep_heritage(&record);
	return rc;
}
