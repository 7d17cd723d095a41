#include <stdlib.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "params/short_name.h"
#include "params/spelling.h"
#include "views/colour.h"
#include "views/columns.h"
#include "views/params.h"
#include "views/params_rows.h"

#define NAME_WIDTH 40
#define TYPE_WIDTH 60

struct tree {
	const struct signature *kernel;
	const struct tree_style *style;
	uint64_t min_size;
	size_t most_rows; /* In a level; or 0. */
	bool is_counting; /* Lines are not written but counted, to just past the most. */
	uint64_t lines;
	struct columns columns;
	/* Types that are shortened to the same text are numbered. */
	struct map numbers, counts;
};

/* Where a level lies. Within an array or a run, that is in the first of its copies. */
struct place {
	uint64_t first_bit, copies;
	unsigned depth;
	bool is_union;
};

static void say_bits(struct text *out, uint64_t bits, const char *unit)
{
	if (bits % 8) {
		text_count(out, bits, "bit", "bits");
		return;
	}
	text_grouped(out, bits / 8);
	text_add(out, unit);
}

void params_share_text(struct text *out, uint64_t part, uint64_t whole)
{
	uint64_t tenths = (uint64_t)((2000 * (unsigned __int128)part / MOST(whole, 1) + 1) / 2);

	/* Only the whole is 100.0%. */
	if (tenths == 1000 && part != whole)
		tenths += part < whole ? -1 : 1;
	text_grouped(out, tenths / 10);
	text_char(out, '.');
	text_unsigned(out, tenths % 10);
	text_char(out, '%');
}

static void add_numbers(struct tree *tree, const struct row *row, const struct place *place)
{
	struct text *cell = &tree->columns.cell;
	uint64_t bit = place->first_bit + row->first_bit;
	bool is_bitfield = row->field && row->field->bit_size;

	if (row->kind != ROW_REST)
		text_grouped(cell, bit / 8);
	if (row->kind != ROW_REST && (bit % 8 || is_bitfield))
		text_format(cell, ":%u", (unsigned)(bit % 8));
	columns_end_cell(&tree->columns);
	if (place->copies != 1) {
		text_grouped(cell, place->copies);
		text_add(cell, " x ");
	}
	if (is_bitfield)
		text_count(cell, row->bits, "bit", "bits");
	else
		say_bits(cell, row->bits, "");
	columns_end_cell(&tree->columns);
	params_share_text(cell, row->bits * place->copies, 8 * tree->kernel->size);
	columns_end_cell(&tree->columns);
}

/* "u, v, w", or "1 .. 8192" where they would not all fit. */
static void say_names(struct tree *tree, const struct row *row)
{
	size_t width = tree->style->whole_names ? 0 : NAME_WIDTH;
	struct text names = {0};

	for (uint32_t i = 0; i < row->count && names.length <= NAME_WIDTH; i++) {
		text_add(&names, i ? ", " : "");
		spell_field(&names, tree->kernel, row->field + i);
	}
	if (row->count > 1 && names.length > NAME_WIDTH) {
		names.length = 0;
		spell_field(&names, tree->kernel, row->field);
		text_add(&names, " .. ");
		spell_field(&names, tree->kernel, row->field + row->count - 1);
	}
	short_ends(&tree->columns.cell, text_string(&names), width);
	text_free(&names);
}

static void say_type_name(struct tree *tree, const char *name)
{
	struct text *cell = &tree->columns.cell;
	size_t start = cell->length, *number, *count;

	if (!short_name(cell, name, tree->style->whole_names ? 0 : TYPE_WIDTH))
		return;
	number = map_get_or_add(&tree->numbers, hash_string(0, name), 0, sizeof(*number));
	count = map_get_or_add(&tree->counts, hash_string(0, text_string(cell) + start), 0,
			       sizeof(*count));
	if (!*number)
		*number = ++*count;
	if (*number > 1)
		text_format(cell, " #%zu", *number);
}

/* What an array of arrays consists of. `count` is multiplied by how many there are. */
static const struct layout_type *innermost(const struct layout_type *type, uint64_t *count)
{
	for (; type->element && type->element->size; type = type->element)
		*count *= type->count;
	return type;
}

/* Likewise, through a library's wrappers too: the type whose fields come below the row. */
static const struct layout_type *contents(const struct layout_type *type, uint64_t *count)
{
	for (const struct layout_type *outer = NULL; type != outer;) {
		outer = type;
		type = innermost(rows_unwrapped(type), count);
	}
	return type;
}

static void say_after(struct tree *tree, const char *text)
{
	if (tree->columns.cell.length > tree->columns.start)
		text_add(&tree->columns.cell, ", ");
	text_add(&tree->columns.cell, text);
}

static void say_copies(struct tree *tree, uint64_t count, uint64_t size)
{
	say_after(tree, "");
	text_grouped(&tree->columns.cell, count);
	text_add(&tree->columns.cell, " x ");
	say_bits(&tree->columns.cell, 8 * size, " B");
}

static void say_type(struct tree *tree, const struct row *row, const struct place *place)
{
	const struct layout_type *type = row->field->type;
	struct text *cell = &tree->columns.cell;
	uint64_t count = row->count;
	const struct layout_type *element = innermost(type, &count);
	uint64_t copies = count;
	const struct layout_type *inside = contents(element, &copies);

	if (inside->kind == LAYOUT_UNION && !(type->name && starts_with(type->name, "union ")))
		text_add(cell, type->name || element->name ? "union " : "union");
	else if (type->kind == LAYOUT_STRUCT && !type->name)
		text_add(cell, "struct");
	if (type->name) {
		say_type_name(tree, type->name);
	} else if (element != type && element->name) {
		say_type_name(tree, element->name);
		text_format(cell, "[%lu]", count / row->count);
	}
	if (element != type || copies != 1)
		say_copies(tree, copies, inside->size);
	if (row->overlap && !place->is_union) {
		say_after(tree, "overlaps by ");
		say_bits(cell, row->overlap, " B");
	}
}

static void say_rest(struct tree *tree, const struct row *row)
{
	struct text *cell = &tree->columns.cell;

	if (!row->count) {
		text_add(cell, "(small holes)");
		return;
	}
	text_char(cell, '(');
	text_count(cell, row->count, "more field", "more fields");
	text_char(cell, ')');
}

static void add_line(struct tree *tree, const struct row *row, const struct place *place)
{
	static const char *const colours[] = {
		[ROW_HOLE] = YELLOW, [ROW_PADDING] = YELLOW, [ROW_REST] = FAINT};
	struct columns *columns = &tree->columns;

	columns_start_line(columns, row->field && !place->depth ? BOLD : colours[row->kind]);
	add_numbers(tree, row, place);
	text_format(&columns->cell, "%*s", 2 * (int)place->depth, "");
	if (row->field)
		say_names(tree, row);
	else if (row->kind == ROW_REST)
		say_rest(tree, row);
	else
		text_add(&columns->cell, row->kind == ROW_HOLE ? "(hole)" : "(padding)");
	columns_end_cell(columns);
	if (row->field)
		say_type(tree, row, place);
	columns_end_cell(columns);
}

static void add_level(struct tree *tree, const struct layout_type *whole, struct place place);

static void add_inside(struct tree *tree, const struct row *row, const struct place *place)
{
	struct place inside = {place->first_bit + row->first_bit, place->copies * row->count,
			       .depth = place->depth + 1};
	const struct layout_type *type = contents(row->field->type, &inside.copies);

	if (type->field_count && row->bits && inside.copies && !row->field->bit_size &&
	    inside.depth != tree->style->depth)
		add_level(tree, type, inside);
}

static void add_level(struct tree *tree, const struct layout_type *whole, struct place place)
{
	uint64_t least_bits = (8 * tree->min_size + place.copies - 1) / place.copies;
	struct rows rows = rows_of(
		whole, (struct row_choice){least_bits, tree->most_rows, tree->style->by_size});

	place.is_union = whole->kind == LAYOUT_UNION;
	/* The rest alone would only repeat its parent. One that is small itself stays closed. */
	if (place.depth && (8 * whole->size < least_bits ||
			    (rows.list.count == 1 && rows.list.items[0].kind == ROW_REST)))
		rows.list.count = 0;
	for (size_t i = 0; i < rows.list.count; i++) {
		const struct row *row = &rows.list.items[i];

		if (!tree->is_counting)
			add_line(tree, row, &place);
		else if (++tree->lines > tree->style->max_lines)
			break;
		if (row->field)
			add_inside(tree, row, &place);
	}
	free(rows.list.items);
}

static bool fits_lines(struct tree *tree, const struct layout_type *whole, uint64_t min_size)
{
	tree->min_size = min_size;
	tree->lines = 0;
	tree->is_counting = true;
	add_level(tree, whole, (struct place){.copies = 1});
	tree->is_counting = false;
	return tree->lines <= tree->style->max_lines;
}

/* Leaves out the least that makes the lines few enough. The largest field always stays. */
static void fit_lines(struct tree *tree, const struct layout_type *whole)
{
	uint64_t low = tree->min_size, high = low;

	if (!tree->style->max_lines || fits_lines(tree, whole, low))
		return;
	tree->most_rows = tree->style->max_lines / 2 + 1;
	for (uint32_t i = 0; i < whole->field_count; i++)
		high = MOST(high, whole->fields[i].type->size);
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (fits_lines(tree, whole, middle))
			high = middle;
		else
			low = middle + 1;
	}
	tree->min_size = high;
}

bool params_tree_text(struct text *out, const struct signature *kernel,
		      const struct tree_style *style)
{
	static const char *const headings[] = {"offset", "size", "share", "name", "type"};
	struct speller speller = {0};
	struct signature complete = speller_complete(&speller, kernel);
	struct layout_type space = {.kind = LAYOUT_STRUCT,
				    .size = kernel->size,
				    .field_count = kernel->param_count,
				    .fields = complete.params};
	const struct layout_type *bare =
		kernel->form == FORM_TYPE ? rows_unwrapped(kernel->params->type) : NULL;
	const struct layout_type *whole = bare && bare->field_count ? bare : &space;
	struct tree tree = {&complete, style, LEAST(style->min_size, 4 * LAYOUT_MAX_SIZE),
			    .columns.sides = "rrrll"};

	fit_lines(&tree, whole);
	columns_start_line(&tree.columns, FAINT);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		columns_add(&tree.columns, headings[i]);
	add_level(&tree, whole, (struct place){.copies = 1});
	columns_finish(&tree.columns, style->indent, style->colour, out);
	map_free(&tree.numbers, free);
	map_free(&tree.counts, free);
	speller_free(&speller);
	return tree.most_rows;
}
