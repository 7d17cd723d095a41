#include "views/params_rows.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/order.h"
#include "params/spelling.h"

/* The shortest runs that are folded. Names matter more than room, where a field is one line. */
#define RUN_OF_COMPOSITES 3
#define RUN_OF_NUMBERED 4
#define RUN_OF_NAMED 12

const struct layout_type *rows_unwrapped(const struct layout_type *type)
{
	while (type->field_count == 1 && name_is_reserved(type->fields->name) &&
	       !type->fields->bit_size && type->fields->type->size == type->size)
		type = type->fields->type;
	return type;
}

static uint32_t shortest_run(const struct layout_field *field)
{
	const struct layout_type *type = rows_unwrapped(field->type);
	const char *name = field->name;

	if (type->field_count || (type->element && type->depth > 1))
		return RUN_OF_COMPOSITES;
	return name && isdigit((unsigned char)name[name[0] == '[']) ? RUN_OF_NUMBERED
								    : RUN_OF_NAMED;
}

static bool continues_run(const struct layout_field *field)
{
	const struct layout_field *before = field - 1;

	return !field->bit_size && !before->bit_size && !field->is_base && !before->is_base &&
	       field->offset == before->offset + before->type->size &&
	       layout_equal(field->type, before->type);
}

static void add_fields(struct rows *rows, const struct layout_type *whole)
{
	for (uint32_t i = 0, run; i < whole->field_count; i += run) {
		const struct layout_field *first = &whole->fields[i];
		uint32_t count;

		for (run = 1; i + run < whole->field_count && continues_run(first + run);)
			run++;
		count = run >= shortest_run(first) ? run : 1;
		for (const struct layout_field *field = first; field < first + run;
		     field += count) {
			bool is_absent = field->is_base && layout_is_empty(field->type);

			*list_push(&rows->list) = (struct row){
				ROW_FIELD, field, count, layout_first_bit(field),
				.bits = is_absent ? 0 : count * layout_field_bits(field)};
		}
	}
}

static int by_offset(const void *a, const void *b)
{
	const struct row *first = a, *second = b;

	return order_first_of((int[]){ORDER(first->first_bit, second->first_bit),
				      ORDER(first->kind, second->kind),
				      ORDER(first->field, second->field)},
			      3);
}

static int largest_first(const void *a, const void *b)
{
	int order = ORDER(((const struct row *)b)->bits, ((const struct row *)a)->bits);

	return order ? order : by_offset(a, b);
}

static void sort(struct rows *rows, int (*order)(const void *, const void *))
{
	if (rows->list.count)
		qsort(rows->list.items, rows->list.count, sizeof(*rows->list.items), order);
}

static void add_gaps(struct rows *rows, uint64_t whole_bits)
{
	uint64_t end = 0;

	for (size_t i = 0, count = rows->list.count; i < count; i++) {
		struct row row = rows->list.items[i];

		if (row.bits && row.first_bit > end)
			*list_push(&rows->list) = (struct row){ROW_HOLE, .first_bit = end,
							       .bits = row.first_bit - end};
		if (row.bits)
			end = MOST(end, row.first_bit + row.bits);
	}
	if (end < whole_bits)
		*list_push(&rows->list) =
			(struct row){ROW_PADDING, .first_bit = end, .bits = whole_bits - end};
}

static bool is_small(const struct rows *rows, size_t index, struct row_choice choice)
{
	return rows->list.items[index].bits < choice.least_bits ||
	       (choice.most_rows && index >= choice.most_rows);
}

/* Drops the rows that are not chosen, and returns how many fields they had. One is no sum. */
static uint32_t drop_small(struct rows *rows, struct row_choice choice)
{
	size_t kept = 0, fields = 0, gaps = 0;
	uint32_t dropped = 0;

	if (choice.most_rows && rows->list.count > choice.most_rows)
		sort(rows, largest_first);
	for (size_t i = 0; i < rows->list.count; i++)
		*(rows->list.items[i].field ? &fields : &gaps) += is_small(rows, i, choice);
	for (size_t i = 0; i < rows->list.count; i++) {
		struct row row = rows->list.items[i];

		if (is_small(rows, i, choice) && (fields > 1 || (!row.field && gaps > 1)))
			dropped += row.count;
		else
			rows->list.items[kept++] = row;
	}
	rows->list.count = kept;
	return dropped;
}

/* Gives the rows their overlaps, and returns the bits that they cover. */
static uint64_t find_overlaps(struct rows *rows)
{
	uint64_t end = 0, covered = 0;

	for (size_t i = 0; i < rows->list.count; i++) {
		struct row *row = &rows->list.items[i];

		row->overlap = LEAST(row->bits, end - LEAST(end, row->first_bit));
		covered += row->bits - row->overlap;
		if (row->bits)
			end = MOST(end, row->first_bit + row->bits);
	}
	return covered;
}

struct rows rows_of(const struct layout_type *whole, struct row_choice choice)
{
	uint64_t bits = 8 * whole->size, covered;
	struct rows rows = {0};
	uint32_t dropped;

	add_fields(&rows, whole);
	sort(&rows, by_offset);
	add_gaps(&rows, bits);
	dropped = drop_small(&rows, choice);
	sort(&rows, by_offset);
	covered = find_overlaps(&rows);
	if (choice.by_size)
		sort(&rows, largest_first);
	if (dropped || covered < bits)
		*list_push(&rows.list) = (struct row){ROW_REST, .count = dropped,
						      .bits = bits - LEAST(bits, covered)};
	return rows;
}
