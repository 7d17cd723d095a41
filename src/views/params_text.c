#include "base/escape.h"
#include "base/text_file.h"
#include "params/advice/advice.h"
#include "views/colour.h"
#include "views/params_report.h"

#define INDENT "  "
/* For trees that were not asked for, unless a depth or a size was. */
#define LINES_BESIDE_TABLE 30

/* "65,568 B (64.031 KiB)", as CUDA.jl's error rounds it. */
static void say_total(struct text *out, uint64_t bytes)
{
	static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
	double scaled = (double)bytes / KIB;
	size_t unit = 0;

	for (; scaled >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
		scaled /= KIB;
	text_grouped(out, bytes);
	text_add(out, " B");
	if (bytes >= KIB)
		text_format(out, " (%.3f %s)", scaled, units[unit]);
}

static void say_next(struct text *out, size_t start, const char *text)
{
	text_add(out, out->length > start ? ", " : INDENT);
	text_add(out, text);
}

static void say_whence(struct text *out, const struct ranked *entry)
{
	const struct signature *kernel = entry->kernel;
	size_t start = out->length;

	if (kernel->target.sm) {
		say_next(out, start, "for ");
		params_targets_text(out, entry, SIZE_MAX);
	}
	if (kernel->origin && kernel->form != FORM_LAYOUT &&
	    strcmp(kernel->origin, STANDARD_INPUT) != 0) {
		say_next(out, start, "in ");
		params_origins_text(out, entry, 0);
	}
	if (kernel->file) {
		say_next(out, start, "declared at ");
		escape_string(out, kernel->file);
		if (kernel->line)
			text_format(out, ":%u", kernel->line);
	}
	if (out->length > start)
		text_char(out, '\n');
}

static void say_verdict(struct text *out, const struct ranked *entry, bool colour)
{
	const struct limit *limit = &entry->limit;
	bool is_over = limit_is_exceeded(limit);

	text_add(out, colour && is_over ? INDENT RED : INDENT);
	say_total(out, is_over ? limit->counted : entry->kernel->size);
	text_add(out, " is ");
	if (is_over) {
		text_grouped(out, limit->counted - limit->bytes);
		text_add(out, " B over the limit of ");
	} else {
		params_share_text(out, limit->counted, limit->bytes);
		text_add(out, " of the limit of ");
	}
	say_total(out, limit->bytes);
	text_add(out, colour && is_over ? PLAIN ": " : ": ");
	limit_reason(out, entry->kernel, limit);
	text_char(out, '\n');
	if (limit->counted != entry->kernel->size) {
		text_add(out, INDENT "This target shifts an over-aligned parameter: they end at ");
		text_grouped(out, entry->kernel->size);
		text_add(out, " B, and count as ");
		text_grouped(out, limit->counted);
		text_add(out, " B.\n");
	}
}

static void say_advice(struct text *out, const struct ranked *entry)
{
	struct text advice = {0};

	advice_text(&advice, entry->kernel, &entry->limit);
	for (const char *line = text_string(&advice), *end; (end = strchr(line, '\n'));
	     line = end + 1) {
		text_add(out, INDENT);
		text_append(out, line, end + 1 - line);
	}
	text_free(&advice);
}

static void say_what_is_missing(struct text *out, const struct signature *kernel)
{
	if (kernel->caveat) {
		text_add(out, INDENT "Note: ");
		escape_string(out, kernel->caveat);
		text_char(out, '\n');
	}
	if (!kernel->is_typed && kernel->param_count && kernel->form != FORM_LAYOUT)
		text_add(out,
			 INDENT "No debug information names the fields: give an object or a "
				"program built with -g, a cubin built with -G, or the source.\n");
}

static void say_kernel(struct text *out, const struct params_report *report,
		       const struct ranked *entry, const struct tree_style *style)
{
	const struct signature *kernel = entry->kernel;

	text_add(out, style->colour ? BOLD : "");
	params_name_text(out, report, kernel);
	text_add(out, style->colour ? PLAIN "\n" : "\n");
	say_whence(out, entry);
	say_verdict(out, entry, style->colour);
	text_char(out, '\n');
	if (kernel->param_count) {
		if (params_tree_text(out, kernel, style))
			text_add(out, INDENT "The smallest are summed; --min-size 0 shows all.\n");
		text_char(out, '\n');
	} else if (!kernel->size) {
		text_add(out, INDENT "It has no parameters.\n");
	}
	say_advice(out, entry);
	say_what_is_missing(out, kernel);
}

/* Types were asked for one by one, and so get their trees. */
static bool needs_table(const struct ranking *ranking)
{
	for (size_t i = 0; ranking->kernels > 1 && i < ranking->list.count; i++)
		if (ranking->list.items[i].kernel->form != FORM_TYPE)
			return true;
	return false;
}

int params_report_text(const struct params_report *report)
{
	const struct ranking *ranking = report->ranking;
	bool has_table = needs_table(ranking);
	bool shows_all = !has_table || report->wants_trees;
	struct tree_style style = report->style;
	struct text out = {0};
	int rc = 0;

	style.indent = INDENT;
	if (!shows_all && style.max_lines)
		style.max_lines = LINES_BESIDE_TABLE;
	if (has_table)
		params_table_text(&out, report);
	for (size_t i = 0; rc == 0 && i < report->shown; i++) {
		const struct ranked *entry = &ranking->list.items[i];

		if (!shows_all && !limit_is_exceeded(&entry->limit))
			break;
		text_add(&out, has_table || i ? "\n" : "");
		say_kernel(&out, report, entry, &style);
		rc = report->sink.write(report->sink.context, &out);
	}
	if (!has_table && report->shown < ranking->list.count) {
		text_char(&out, '\n');
		text_grouped(&out, ranking->list.count - report->shown);
		text_add(&out, " more with --top 0.\n");
	}
	if (rc == 0)
		rc = report->sink.write(report->sink.context, &out);
	text_free(&out);
	return rc;
}
