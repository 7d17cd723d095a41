#include "views/call_table.h"

#include <stdlib.h>

#include "base/json.h"

#define RULE "------ ----------- ---------- ----------- --------- ----------------\n"

static void add_tally(struct tally *sum, const struct tally *more)
{
	sum->calls += more->calls;
	sum->counted += more->counted;
	sum->failed += more->failed;
	sum->time_ns += more->time_ns;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct call_row *)a)->name, ((const struct call_row *)b)->name);
}

static int by_time(const void *a, const void *b)
{
	const struct tally *left = &((const struct call_row *)a)->tally;
	const struct tally *right = &((const struct call_row *)b)->tally;

	if (left->time_ns != right->time_ns)
		return left->time_ns > right->time_ns ? -1 : 1;
	if (left->calls != right->calls)
		return left->calls > right->calls ? -1 : 1;
	return by_name(a, b);
}

void call_table_add(struct call_table *table, const struct api_tables *api,
		    const struct tally *tallies)
{
	size_t sorted = table->rows.count;

	for (uint32_t function = 0; function < api->function_count; function++) {
		struct call_row key = {api_function_name(api, function), {0}}, *row = NULL;

		if (!tallies[function].calls)
			continue;
		if (sorted)
			row = bsearch(&key, table->rows.items, sorted, sizeof(key), by_name);
		if (!row) {
			row = list_push(&table->rows);
			*row = key;
		}
		add_tally(&row->tally, &tallies[function]);
		add_tally(&table->total, &tallies[function]);
	}
	if (table->rows.count)
		qsort(table->rows.items, table->rows.count, sizeof(struct call_row), by_name);
}

static void row_text(struct text *out, const char *name, const struct tally *tally,
		     const struct tally *total)
{
	uint64_t timed = tally->calls - tally->counted;

	if (timed && tally->time_ns)
		text_format(out, "%6.2f %11.6f %10.2f",
			    100.0 * (double)tally->time_ns / (double)total->time_ns,
			    (double)tally->time_ns / SECOND,
			    (double)tally->time_ns / MICROSECOND / (double)timed);
	else
		text_format(out, "%6s %11s %10s", "-", "-", "-");
	text_format(out, " %11lu %9.0lu %s\n", tally->calls, tally->failed, name);
}

void call_table_text(struct text *out, const struct call_table *table)
{
	size_t count = table->rows.count;
	struct call_row *rows = memory_zeroed(count, sizeof(*rows));

	for (size_t i = 0; i < count; i++)
		rows[i] = table->rows.items[i];
	qsort(rows, count, sizeof(*rows), by_time);
	text_add(out, "% time     seconds usecs/call       calls    errors function\n" RULE);
	for (size_t i = 0; i < count; i++)
		row_text(out, rows[i].name, &rows[i].tally, &table->total);
	text_add(out, RULE);
	row_text(out, "total", &table->total, &table->total);
	free(rows);
}

void call_table_json(struct text *out, const struct call_table *table)
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct call_row *row = &table->rows.items[i];

		text_char(out, '{');
		json_string(out, "type", "count");
		json_string(out, "name", row->name);
		json_number(out, "calls", row->tally.calls);
		json_number(out, "errors", row->tally.failed);
		json_number(out, "untimed", row->tally.counted);
		json_number(out, "duration_ns", row->tally.time_ns);
		text_add(out, "}\n");
	}
}

void call_table_free(struct call_table *table)
{
	free(table->rows.items);
}
