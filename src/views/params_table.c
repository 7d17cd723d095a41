#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/order.h"
#include "params/short_name.h"
#include "views/colour.h"
#include "views/columns.h"
#include "views/params_report.h"

#define NAME_WIDTH 90
#define ORIGIN_WIDTH 40
#define MOST_TARGETS 4

/* Each distinct reason for a limit is given once, below the table. */
struct reasons {
	struct map numbers;
	struct text lines, one;
};

void params_name_text(struct text *out, const struct params_report *report,
		      const struct signature *kernel)
{
	const struct spelling *spelling = speller_name(report->speller, kernel);
	size_t width = report->style.whole_names ? 0 : NAME_WIDTH;
	bool is_long = width && strnlen(spelling->name, width + 1) > width;

	short_name(out, is_long ? spelling->bare : spelling->name, width);
	if (is_long || strstr(spelling->name, "...>")) {
		text_char(out, ' ');
		text_add(out, spelling->tag);
	}
}

static int by_target(const void *a, const void *b)
{
	const struct signature *first = *(const struct signature *const *)a;
	const struct signature *second = *(const struct signature *const *)b;

	return order_first_of((int[]){ORDER(first->form == FORM_PTX, second->form == FORM_PTX),
				      ORDER(first->target.sm, second->target.sm),
				      ORDER(first->target.variant, second->target.variant)},
			      3);
}

static void say_number(struct text *out, const struct target *target)
{
	text_unsigned(out, target->sm);
	text_append(out, &target->variant, target->variant != 0);
}

/* They are distinct, in order, and either all PTX or none. */
static void say_targets(struct text *out, const struct signature *const *kernels, size_t count,
			size_t most)
{
	target_name(out, kernels[0]);
	for (size_t i = count > most ? count - 1 : 1; i < count; i++) {
		text_add(out, count > most ? ".." : ",");
		say_number(out, &kernels[i]->target);
	}
	if (count > most)
		text_format(out, " (%zu)", count);
}

void params_targets_text(struct text *out, const struct ranked *entry, size_t most)
{
	size_t all = entry->folded.count, count = 0, cubins = 0;
	const struct signature **kernels = memory_copy(entry->folded.items, all * sizeof(void *));

	qsort(kernels, all, sizeof(void *), by_target);
	for (size_t i = 0; i < all; i++) {
		if (!kernels[i]->target.sm ||
		    (count && !by_target(kernels + count - 1, kernels + i)))
			continue;
		cubins += kernels[i]->form != FORM_PTX;
		kernels[count++] = kernels[i];
	}
	if (cubins)
		say_targets(out, kernels, cubins, most);
	if (cubins && cubins < count)
		text_char(out, ' ');
	if (cubins < count)
		say_targets(out, kernels + cubins, count - cubins, most);
	free(kernels);
}

static bool same_origin(const struct signature *a, const struct signature *b)
{
	return a->origin == b->origin || (a->origin && b->origin && !strcmp(a->origin, b->origin));
}

static bool has_one_origin(const struct ranked *entry, const struct signature *like)
{
	for (size_t i = 0; i < entry->folded.count; i++)
		if (!same_origin(entry->folded.items[i], like))
			return false;
	return true;
}

void params_origins_text(struct text *out, const struct ranked *entry, size_t width)
{
	const char *origin = entry->kernel->origin, *slash;

	if (!origin)
		return;
	while (width && strlen(origin) > width && (slash = strchr(origin, '/')))
		origin = slash + 1;
	escape_string(out, origin);
	if (!has_one_origin(entry, entry->kernel))
		text_add(out, " and others");
}

static size_t number_reason(struct reasons *reasons, const struct ranked *entry)
{
	size_t *number;

	reasons->one.length = 0;
	limit_reason(&reasons->one, entry->kernel, &entry->limit);
	number = map_get_or_add(&reasons->numbers, hash_string(0, text_string(&reasons->one)),
				entry->limit.bytes, sizeof(*number));
	if (!*number) {
		*number = reasons->numbers.count;
		text_format(&reasons->lines, "[%zu] ", *number);
		text_grouped(&reasons->lines, entry->limit.bytes);
		text_format(&reasons->lines, " B: %s\n", reasons->one.bytes);
	}
	return *number;
}

static void add_row(struct columns *columns, const struct params_report *report,
		    const struct ranked *entry, size_t reason, bool with_origin)
{
	bool is_over = limit_is_exceeded(&entry->limit);
	struct text *cell = &columns->cell;

	columns_start_line(columns, is_over ? RED : NULL);
	text_grouped(cell, entry->kernel->size);
	columns_end_cell(columns);
	text_grouped(cell, entry->limit.bytes);
	text_format(cell, " [%zu]", reason);
	columns_end_cell(columns);
	params_share_text(cell, entry->limit.counted, entry->limit.bytes);
	columns_end_cell(columns);
	columns_add(columns, is_over ? "over" : "");
	params_targets_text(cell, entry, MOST_TARGETS);
	columns_end_cell(columns);
	if (with_origin)
		params_origins_text(cell, entry, report->style.whole_names ? 0 : ORIGIN_WIDTH);
	columns_end_cell(columns);
	params_name_text(cell, report, entry->kernel);
	columns_end_cell(columns);
}

static void say_totals(struct text *out, const struct params_report *report)
{
	const struct ranking *ranking = report->ranking;

	text_count(out, ranking->kernels, "kernel", "kernels");
	if (ranking->kernels_over) {
		text_add(out, ", ");
		text_count(out, ranking->kernels_over, "over its limit", "over their limits");
	} else {
		text_add(out, ", none over its limit");
	}
	if (report->shown < ranking->list.count) {
		text_add(out, "; ");
		text_count(out, ranking->list.count - report->shown, "more row", "more rows");
		text_add(out, " with --top 0");
	}
	text_add(out, report->wants_trees ? ".\n" : ". --kernel NAME shows what fills one.\n");
}

void params_table_text(struct text *out, const struct params_report *report)
{
	static const char *const headings[] = {"size",	  "limit", "full",  "",
					       "targets", "file",  "kernel"};
	const struct ranked *entries = report->ranking->list.items;
	struct columns columns = {.sides = "rrrllll"};
	struct reasons reasons = {0};
	bool one_origin = true;

	for (size_t i = 0; one_origin && i < report->ranking->list.count; i++)
		one_origin = has_one_origin(&entries[i], entries[0].kernel);
	columns_start_line(&columns, FAINT);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		columns_add(&columns, headings[i]);
	for (size_t i = 0; i < report->shown; i++)
		add_row(&columns, report, &entries[i], number_reason(&reasons, &entries[i]),
			!one_origin);
	columns_finish(&columns, NULL, report->style.colour, out);
	text_char(out, '\n');
	text_append(out, reasons.lines.bytes, reasons.lines.length);
	say_totals(out, report);
	map_free(&reasons.numbers, free);
	text_free(&reasons.lines);
	text_free(&reasons.one);
}
