#include "views/columns.h"

#include <stdlib.h>

#include "params/short_name.h"
#include "views/colour.h"

#define GAP 2
/* A cell that is wider pushes the rest of its own line along. */
#define WIDEST 56

void columns_end_cell(struct columns *columns)
{
	size_t count = strlen(columns->sides), column = columns->count++ % count;
	size_t width = shown_width(text_string(&columns->cell) + columns->start);

	columns->widths[column] = MOST(columns->widths[column], LEAST(width, WIDEST));
	columns->is_used[column] |= width && columns->count > count;
	text_char(&columns->cell, '\0');
	columns->start = columns->cell.length;
}

void columns_add(struct columns *columns, const char *text)
{
	text_add(&columns->cell, text);
	columns_end_cell(columns);
}

void columns_start_line(struct columns *columns, const char *colour)
{
	*list_push(&columns->colours) = colour;
}

/* Returns the next line's first cell. Blanks are owed until there is text after them. */
static const char *add_line(const struct columns *columns, const char *cell, struct text *out)
{
	size_t owed = 0;

	for (size_t i = 0; columns->sides[i]; i++, cell += strlen(cell) + 1) {
		size_t blanks, before;

		if (!columns->is_used[i])
			continue;
		blanks = columns->sides[i + 1]
				 ? columns->widths[i] - LEAST(shown_width(cell), columns->widths[i])
				 : 0;
		before = columns->sides[i] == 'r' ? blanks : 0;
		owed += before;
		for (; *cell && owed; owed--)
			text_char(out, ' ');
		text_add(out, cell);
		owed += blanks - before + GAP;
	}
	return cell;
}

void columns_finish(struct columns *columns, const char *indent, bool colour, struct text *out)
{
	const char *cell = columns->cell.bytes;

	for (size_t i = 0; columns->colours.count > 1 && i < columns->colours.count; i++) {
		const char *shade = colour ? columns->colours.items[i] : NULL;

		text_add(out, indent ? indent : "");
		text_add(out, shade ? shade : "");
		cell = add_line(columns, cell, out);
		text_add(out, shade ? PLAIN "\n" : "\n");
	}
	text_free(&columns->cell);
	free(columns->colours.items);
}
