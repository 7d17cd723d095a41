#include "views/params_rows.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/order.h"

/* The shortest runs that are folded. Names matter more than room, where a field is one line. */
#define RUN_OF_COMPOSITES 3
#define RUN_OF_NUMBERED 4
#define RUN_OF_NAMED 12

static uint32_t shortest_run(const struct layout_field *field)
{
	const char *name = field->name;

	if (field->type->field_count || (field->type->element && field->type->depth > 1))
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

/* Keeps the rows that are large enough, gives them their overlaps, and returns the others. */
static struct row keep_large(struct rows *rows, uint64_t whole_bits, uint64_t least_bits)
{
	struct row rest = {ROW_REST, .bits = whole_bits};
	uint64_t end = 0;
	size_t kept = 0;

	for (size_t i = 0; i < rows->list.count; i++) {
		struct row row = rows->list.items[i];

		if (row.bits < least_bits) {
			rest.count += row.count;
			continue;
		}
		row.overlap = LEAST(row.bits, end - LEAST(end, row.first_bit));
		if (row.bits)
			end = MOST(end, row.first_bit + row.bits);
		rest.bits -= LEAST(rest.bits, row.bits - row.overlap);
		rows->list.items[kept++] = row;
	}
	rows->list.count = kept;
	return rest;
}

struct rows rows_of(const struct layout_type *whole, uint64_t least_bits, bool by_size)
{
	struct rows rows = {0};
	struct row rest;

	add_fields(&rows, whole);
	sort(&rows, by_offset);
	add_gaps(&rows, 8 * whole->size);
	sort(&rows, by_offset);
	rest = keep_large(&rows, 8 * whole->size, least_bits);
	if (by_size)
		sort(&rows, largest_first);
	if (rest.bits || rest.count)
		*list_push(&rows.list) = rest;
	return rows;
}
