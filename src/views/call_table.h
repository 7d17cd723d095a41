/* Calls, errors and time by function, over one recording or several. A zeroed struct is empty. */
#ifndef CULENS_VIEWS_CALL_TABLE_H
#define CULENS_VIEWS_CALL_TABLE_H

#include "base/text.h"
#include "model/model.h"

struct call_row {
	const char *name; /* Borrowed from the tables. */
	struct tally tally;
};

struct call_table {
	LIST(struct call_row) rows; /* By name. */
	struct tally total;
};

void call_table_add(struct call_table *table, const struct api_tables *api,
		    const struct tally *tallies);

/* By time, with a total. */
void call_table_text(struct text *out, const struct call_table *table);

/* A line for each function. */
void call_table_json(struct text *out, const struct call_table *table);
void call_table_free(struct call_table *table);

#endif
