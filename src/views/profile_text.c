#include <stdlib.h>

#include "base/escape.h"
#include "base/order.h"
#include "checks/bottleneck.h"
#include "params/short_name.h"
#include "views/colour.h"
#include "views/columns.h"
#include "views/names.h"
#include "views/profile.h"
#include "views/ranks.h"
#include "views/stack.h"

#define MOST_ROWS 10
#define NAME_WIDTH 90
#define COMMAND_LENGTH 60
#define INDENT "  "

struct page {
	struct text *out;
	const struct profile *profile;
	bool all, colour;
	struct columns table;
};

static size_t rows_shown(const struct page *page, size_t count)
{
	return page->all ? count : LEAST(count, MOST_ROWS);
}

static void put_percent(struct text *out, uint64_t part, uint64_t whole)
{
	double percent = 100.0 * (double)part / (double)MOST(whole, 1);

	text_format(out, percent < 9.95 ? "%.1f%%" : "%.0f%%", percent);
}

static void put_moment(struct text *out, uint64_t ns)
{
	text_format(out, "%.3f s", (double)ns / SECOND);
}

static void put_bold(const struct page *page, const char *words)
{
	text_format(page->out, "%s%s%s", page->colour ? BOLD : "", words,
		    page->colour ? PLAIN : "");
}

/* Each heading ends with a NUL. */
static void start_table(struct page *page, const char *sides, const char *headings)
{
	page->table = (struct columns){.sides = sides};
	columns_start_line(&page->table, FAINT);
	for (size_t i = 0; sides[i]; i++, headings += strlen(headings) + 1)
		columns_add(&page->table, headings);
}

static void start_section(const struct page *page, const char *title)
{
	text_char(page->out, '\n');
	put_bold(page, title);
}

static void end_table(struct page *page, size_t count)
{
	text_char(page->out, '\n');
	columns_finish(&page->table, INDENT, page->colour, page->out);
	if (count > rows_shown(page, count)) {
		text_add(page->out, INDENT "and ");
		text_grouped(page->out, count - rows_shown(page, count));
		text_add(page->out, " more; --all shows them\n");
	}
}

/* Zero is left blank. */
static void time_cell(struct page *page, uint64_t ns)
{
	if (ns)
		text_duration(&page->table.cell, ns);
	columns_end_cell(&page->table);
}

static void count_cell(struct page *page, uint64_t count)
{
	if (count)
		text_grouped(&page->table.cell, count);
	columns_end_cell(&page->table);
}

static void start_row(struct page *page, uint64_t ns)
{
	columns_start_line(&page->table, NULL);
	time_cell(page, ns);
}

static void name_cell(struct page *page, const char *name)
{
	escape_string(&page->table.cell, name);
	columns_end_cell(&page->table);
}

static void line_cell(struct page *page, const struct stack *stack)
{
	if (stack)
		stack_lead_text(&page->table.cell, stack);
	else
		text_add(&page->table.cell, "(no line, as in PyTorch's backward pass)");
	columns_end_cell(&page->table);
}

static void put_verdict(const struct page *page, const struct usage *usage)
{
	static const char *const parts[BOUNDS] = {"GPU", "launches", "synchronisation",
						  "pageable copies", "other host work"};
	struct bottleneck found = bottleneck_of(usage);
	struct text *out = page->out;

	text_add(out, INDENT);
	put_bold(page, bound_phrase(found.bound));
	text_add(out, ": ");
	bottleneck_explain(out, &found);
	text_char(out, '\n');
	if (found.bound == BOUND_UNKNOWN)
		return;
	text_add(out, INDENT "from ");
	put_moment(out, found.start_ns);
	text_add(out, " to ");
	put_moment(out, found.end_ns);
	text_add(out, found.start_ns > usage->start_ns ? ", after the warm-up:" : ":");
	for (enum bound bound = 0; bound < BOUNDS; bound++) {
		text_format(out, "%s %s ", bound ? "," : "", parts[bound]);
		put_percent(out, found.ns[bound], found.end_ns - found.start_ns);
	}
	text_format(out, "\n" INDENT "fix: %s\n", bottleneck_fix(&found));
}

static void put_devices(const struct page *page, const struct recording *recordings)
{
	const struct profile *profile = page->profile;
	size_t shown = rows_shown(page, profile->devices.count);
	struct text *out = page->out;

	for (size_t i = 0; i < shown; i++) {
		const struct device_time *device = profile->devices.items[i];
		const struct usage *usage = &device->usage;
		struct usage_slice sum = usage_sum(usage, 0, usage->count);

		text_format(out, "\nGPU %d in process %d (", device->device,
			    device->owner->process->pid);
		rank_label(out, device->owner->process, ", ");
		if (profile->devices.items[profile->devices.count - 1]->owner->recording)
			escape_string(out, recordings[device->owner->recording].path);
		else
			name_title(out, device->owner->process, COMMAND_LENGTH);
		text_add(out, "): busy ");
		text_duration(out, usage_busy_ns(&sum));
		text_add(out, " (");
		put_percent(out, usage_busy_ns(&sum), usage->end_ns - usage->start_ns);
		text_add(out, "), idle ");
		text_duration(out, usage_idle_ns(&sum));
		text_char(out, '\n');
		put_verdict(page, usage);
	}
	if (shown < profile->devices.count)
		text_format(out, "\nand %zu more; --all shows them\n",
			    profile->devices.count - shown);
}

static void put_kernels(struct page *page)
{
	const struct profile *profile = page->profile;

	if (!profile->kernels.count)
		return;
	start_section(page, "Kernels: ");
	text_count(page->out, profile->kernel_count, "run", "runs");
	text_add(page->out, " in ");
	text_duration(page->out, profile->kernel_ns);
	start_table(page, "rrrrrrl", "total\0share\0count\0in graphs\0median\0p99\0name");
	for (size_t i = 0; i < rows_shown(page, profile->kernels.count); i++) {
		const struct kernel_time *kernel = profile->kernels.items[i];

		start_row(page, kernel->spread.total);
		put_percent(&page->table.cell, kernel->spread.total, profile->kernel_ns);
		columns_end_cell(&page->table);
		count_cell(page, kernel->spread.count);
		count_cell(page, kernel->replayed);
		time_cell(page, spread_quantile(&kernel->spread, 0.5));
		time_cell(page, spread_quantile(&kernel->spread, 0.99));
		short_name(&page->table.cell, kernel->name, page->all ? 0 : NAME_WIDTH);
		columns_end_cell(&page->table);
	}
	end_table(page, profile->kernels.count);
}

static void put_copies(struct page *page)
{
	const struct profile *profile = page->profile;
	struct text *cell = &page->table.cell;

	if (!profile->copies.count)
		return;
	start_section(page, "Copies and memsets");
	start_table(page, "rrrrl", "total\0count\0bytes\0bandwidth\0memory");
	for (size_t i = 0; i < rows_shown(page, profile->copies.count); i++) {
		const struct copy_time *copy = profile->copies.items[i];

		start_row(page, copy->ns);
		count_cell(page, copy->count);
		text_rough_size(cell, (double)copy->bytes);
		columns_end_cell(&page->table);
		text_rough_size(cell, (double)copy->bytes * SECOND / (double)MOST(copy->ns, 1));
		columns_add(&page->table, "/s");
		text_format(cell, "%s %s ", copy->from ? copy->from : "memset",
			    copy->from ? "to" : "of");
		columns_add(&page->table, copy->to);
	}
	end_table(page, profile->copies.count);
}

static void put_groups(struct page *page)
{
	const struct groups *groups = &page->profile->groups;
	struct text *cell = &page->table.cell;

	if (!groups->list.count)
		return;
	start_section(page, "NVTX ranges, with the work launched inside them");
	start_table(page, "rrrrl", "GPU\0operations\0host\0count\0name");
	for (size_t i = 0; i < rows_shown(page, groups->list.count); i++) {
		const struct group *group = groups->list.items[i];

		start_row(page, group->gpu_ns);
		count_cell(page, group->operations);
		time_cell(page, group->host_ns);
		count_cell(page, group->count);
		escape_string(cell, group->domain);
		text_add(cell, *group->domain ? ": " : "");
		short_ends(cell, group->name, page->all ? 0 : NAME_WIDTH);
		columns_add(&page->table, group->is_mark ? " (mark)" : "");
	}
	end_table(page, groups->list.count);
}

static void put_calls(struct page *page)
{
	const struct profile *profile = page->profile;

	if (!profile->calls.count)
		return;
	start_section(page, "Host time by call");
	start_table(page, "rrrl", "total\0count\0mean\0call");
	for (size_t i = 0; i < rows_shown(page, profile->calls.count); i++) {
		const struct call_time *call = profile->calls.items[i];

		start_row(page, call->ns);
		count_cell(page, call->count);
		time_cell(page, call->ns / call->count);
		name_cell(page, call->name);
	}
	end_table(page, profile->calls.count);
}

static void put_lines(struct page *page)
{
	const struct profile *profile = page->profile;

	if (!profile->lines.count)
		return;
	start_section(page, "Host time by line, with the work launched there");
	start_table(page, "rrrll", "host\0calls\0GPU\0mostly\0line");
	for (size_t i = 0; i < rows_shown(page, profile->lines.count); i++) {
		const struct line_time *line = profile->lines.items[i];

		start_row(page, line->host_ns);
		count_cell(page, line->calls);
		time_cell(page, line->gpu_ns);
		name_cell(page, line->call);
		line_cell(page, line->stack);
	}
	end_table(page, profile->lines.count);
}

static int by_wait(const void *a, const void *b)
{
	return ORDER(((const struct line_time *)b)->wait_ns,
		     ((const struct line_time *)a)->wait_ns);
}

static void put_waits(struct page *page)
{
	LIST(struct line_time) lines = {0};

	for (size_t i = 0; i < page->profile->lines.count; i++)
		if (page->profile->lines.items[i]->wait_ns)
			*list_push(&lines) = *page->profile->lines.items[i];
	if (!lines.count)
		return;
	qsort(lines.items, lines.count, sizeof(*lines.items), by_wait);
	start_section(page, "Lines that block on the GPU");
	start_table(page, "rrll", "total\0waits\0mostly\0line");
	for (size_t i = 0; i < rows_shown(page, lines.count); i++) {
		start_row(page, lines.items[i].wait_ns);
		count_cell(page, lines.items[i].waits);
		name_cell(page, lines.items[i].wait_call);
		line_cell(page, lines.items[i].stack);
	}
	end_table(page, lines.count);
	free(lines.items);
}

static void put_cost(const struct page *page)
{
	struct own_cost cost = own_cost_of(page->profile);
	struct text *out = page->out;

	if (!cost.span_ns)
		return;
	text_add(out, "\nculens's own cost on the host, estimated: ");
	text_duration(out, cost.least_ns);
	text_add(out, " to ");
	text_duration(out, cost.most_ns);
	text_add(out, ", or ");
	put_percent(out, cost.least_ns, cost.span_ns);
	text_add(out, " to ");
	put_percent(out, cost.most_ns, cost.span_ns);
	text_add(out, " of the ");
	text_duration(out, cost.span_ns);
	text_add(out, " in which calls were made");
	if (cost.starting_ns) {
		text_add(out, "; and ");
		text_duration(out, cost.starting_ns);
		text_add(out, " to start CUPTI");
	}
	text_char(out, '\n');
}

void profile_text(struct text *out, const struct profile *profile,
		  const struct recording *recordings, bool all, bool colour)
{
	struct page page = {out, profile, all, colour, {0}};
	struct roll roll = roll_call(recordings, profile->recordings);
	size_t start;

	roll_compare_gpu_times(&roll, profile);
	roll_text(out, &roll, all);
	roll_free(&roll);
	start = out->length;
	if (profile->window.from_ns || profile->window.until_ns != UINT64_MAX) {
		text_add(out, "\nThe window is from ");
		put_moment(out, profile->window.from_ns);
		text_add(out, profile->window.until_ns == UINT64_MAX ? " on" : " to ");
		if (profile->window.until_ns != UINT64_MAX)
			put_moment(out, profile->window.until_ns);
		text_char(out, '\n');
	}
	put_devices(&page, recordings);
	put_kernels(&page);
	put_copies(&page);
	put_groups(&page);
	put_calls(&page);
	put_lines(&page);
	put_waits(&page);
	put_cost(&page);
	/* Each part starts with a blank line, which the first has no use for. */
	if (out->length > start)
		memmove(out->bytes + start, out->bytes + start + 1, --out->length - start);
}
