/* Text in columns that are as wide as their cells. */
#ifndef CULENS_VIEWS_COLUMNS_H
#define CULENS_VIEWS_COLUMNS_H

#include <stdbool.h>

#include "base/text.h"

#define COLUMNS_MOST 8

/* Zeroed but for `sides`, it is empty. A column that has nothing below its heading is left out. */
struct columns {
	const char *sides; /* 'l' or 'r' for each column. */
	struct text cell;  /* Write a cell's text here, fit for a terminal, and then end it. */
	LIST(const char *) colours; /* One for each line; or NULL. */
	size_t widths[COLUMNS_MOST], count, start;
	bool is_used[COLUMNS_MOST];
};

void columns_end_cell(struct columns *columns);

/* A whole cell. */
void columns_add(struct columns *columns, const char *text);

/* Before each line's cells. The first line has the headings. */
void columns_start_line(struct columns *columns, const char *colour);

/* Adds the lines to `out`, and frees them. */
void columns_finish(struct columns *columns, const char *indent, bool colour, struct text *out);

#endif
