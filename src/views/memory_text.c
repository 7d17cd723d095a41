#include <stdlib.h>

#include "base/escape.h"
#include "base/order.h"
#include "views/digest.h"
#include "views/holders.h"
#include "views/memory.h"
#include "views/names.h"
#include "views/notices.h"
#include "views/plot.h"
#include "views/ranks.h"
#include "views/stack.h"

#define BRIEF_ROWS 12
#define COMMAND_LENGTH 70
#define BYTES_WIDTH 12
#define COUNT_WIDTH 9
#define LABEL_WIDTH 20
#define MOST_PEAKS 8

static void cell(struct text *out, int width, const char *sign,
		 void (*write)(struct text *, double), double value)
{
	struct text text = {0};

	text_add(&text, sign);
	write(&text, value);
	text_format(out, "%*s", width, text_string(&text));
	text_free(&text);
}

static void size_row(struct text *out, const char *label, uint64_t peak, uint64_t end)
{
	text_format(out, "  %-*s", LABEL_WIDTH, label);
	cell(out, BYTES_WIDTH, "", text_rough_size, (double)peak);
	cell(out, BYTES_WIDTH, "", text_rough_size, (double)end);
}

static void breakdown_table(struct text *out, const struct account *account)
{
	struct balance last = account_at_end(account);
	struct breakdown peak = balance_break_down(&account->peak), end = balance_break_down(&last);

	text_format(out, "\n  %-*s%*s%*s\n", LABEL_WIDTH, "", BYTES_WIDTH, "at the peak",
		    BYTES_WIDTH, "at the end");
	size_row(out, "tensors", peak.tensors, end.tensors);
	text_char(out, '\n');
	size_row(out, "pool slack", peak.slack, end.slack);
	text_char(out, '\n');
	size_row(out, "other allocations", peak.other, end.other);
	text_char(out, '\n');
	size_row(out, "the rest", peak.rest, end.rest);
	text_add(out, last.sampled ? "  contexts, code, padding and other processes\n"
				   : "  not known: the device was never sampled\n");
	size_row(out, "the device's use", peak.total, end.total);
	if (last.sampled) {
		text_add(out, "  of ");
		text_rough_size(out, (double)(account->sample.used + account->sample.available));
	}
	text_add(out, "\n  The peak was at ");
	text_duration(out, account->peak.ns);
	if (account->most_tensors) {
		text_add(out, ". At most, the pool had ");
		text_rough_size(out, (double)account->most_pool);
		text_add(out, " and tensors ");
		text_rough_size(out, (double)account->most_tensors);
	}
	text_add(out, ".\n");
}

static const char *sign_of(uint64_t now, uint64_t old, bool is_change)
{
	return now < old ? "-" : is_change && now > old ? "+" : "";
}

static void amount_cells(struct text *out, struct amount now, struct amount old, bool is_change)
{
	if (now.bytes || old.bytes)
		cell(out, BYTES_WIDTH, sign_of(now.bytes, old.bytes, is_change), text_rough_size,
		     (double)(MOST(now.bytes, old.bytes) - LEAST(now.bytes, old.bytes)));
	else
		text_format(out, "%*s", BYTES_WIDTH, "-");
	cell(out, COUNT_WIDTH, sign_of(now.count, old.count, is_change), text_rough,
	     (double)(MOST(now.count, old.count) - LEAST(now.count, old.count)));
}

static void holder_row(struct text *out, const struct holder *holder, bool is_change)
{
	const struct pool *pool = site_reported_pool(holder->site);

	amount_cells(out, holder->now.peak, holder->old.peak, is_change);
	amount_cells(out, holder->now.end, holder->old.end, is_change);
	text_format(out, "  %-15s ", api_kinds[holder->kind].name);
	stack_lead_text(out, holder->site->actor.stack);
	if (pool)
		text_format(out, ", for %s's pool", pool->name);
	if (is_change && holder->is_old != holder->is_new)
		text_add(out, holder->is_new ? " (new)" : " (gone)");
	text_char(out, '\n');
}

/* Handles have no size, so they have a limit of their own, lest memory push them all out. */
static void holder_table(struct text *out, struct holders holders, bool is_change, bool all)
{
	size_t shown[2] = {0}, left_out = 0;

	if (holders.list.count)
		text_format(out, "\n%*s%*s%*s%*s  %-15s site\n", BYTES_WIDTH, "at the peak",
			    COUNT_WIDTH, "count", BYTES_WIDTH, "at the end", COUNT_WIDTH, "count",
			    "kind");
	for (size_t i = 0; i < holders.list.count; i++) {
		const struct holder *holder = &holders.list.items[i];

		if (all || shown[api_kinds[holder->kind].place == PLACE_NONE]++ < BRIEF_ROWS)
			holder_row(out, holder, is_change);
		else
			left_out++;
	}
	if (left_out)
		text_format(out, "  and %zu more (--all shows them)\n", left_out);
	free(holders.list.items);
}

static void kind_table(struct text *out, const struct holders *holders)
{
	struct holding totals[KINDS] = {0};

	for (size_t i = 0; i < holders->list.count; i++)
		holding_add(&totals[holders->list.items[i].kind], holders->list.items[i].now);
	if (holders->list.count)
		text_format(out, "\n%*s%*s%*s%*s  kind\n", BYTES_WIDTH, "at the peak", COUNT_WIDTH,
			    "count", BYTES_WIDTH, "at the end", COUNT_WIDTH, "count");
	for (enum kind kind = 0; kind < KINDS; kind++) {
		if (!totals[kind].peak.count && !totals[kind].end.count)
			continue;
		amount_cells(out, totals[kind].peak, (struct amount){0}, false);
		amount_cells(out, totals[kind].end, (struct amount){0}, false);
		text_format(out, "  %s\n", api_kinds[kind].name);
	}
}

static void account_section(struct text *out, const struct process *process,
			    const struct account *account, bool all)
{
	const struct holdings *holdings = process->holdings;
	struct holders holders = holders_of(holdings, account);
	bool on_host = account->device == DEVICE_HOST;
	const char *const names[SERIES] = {on_host ? "resident" : "the rest",
					   account->peak_serial ? "allocated" : NULL,
					   account->most_tensors ? "tensors" : NULL};

	if (!holders.list.count && !account->most_total)
		return;
	text_format(out, "\nProcess %d (", process->pid);
	rank_label(out, process, ", ");
	name_title(out, process, COMMAND_LENGTH);
	if (on_host)
		text_add(out, "), the host\n");
	else
		text_format(out, "), device %d\n", account->device);
	plot_timeline(out, &account->timeline, holdings->now.by[BY_TIME], names);
	if (!on_host && account->peak_serial)
		breakdown_table(out, account);
	if (on_host && account->most_total) {
		text_add(out, "\n  At most ");
		text_rough_size(out, (double)account->most_total);
		text_add(out, holdings->has_heap
				      ? " was resident.\n"
				      : " was resident; `culens run --host` tracks the heap.\n");
	}
	kind_table(out, &holders);
	holder_table(out, holders, false, all);
}

static void title(struct text *out, const char *before, const struct recording *recording)
{
	text_add(out, before);
	escape_string(out, recording->path);
	text_add(out, ": ");
	name_run(out, recording->model, COMMAND_LENGTH);
	text_char(out, '\n');
	notices_of_gaps(out, "  ", recording->model);
	notices_of_pools(out, "  ", recording->model);
}

static void process_sections(struct text *out, const struct process *process, bool all)
{
	for (size_t i = 0; i < process->holdings->accounts.count; i++)
		account_section(out, process, process->holdings->accounts.items[i], all);
}

struct peak {
	uint64_t bytes;
	const struct process *process;
	const struct recording *recording;
	size_t order;
};

static int highest_first(const void *left, const void *right)
{
	const struct peak *a = left, *b = right;

	return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : ORDER(a->order, b->order);
}

static void peak_row(struct text *out, const struct peak *peak, const char *remark)
{
	cell(out, BYTES_WIDTH, "", text_rough_size, (double)peak->bytes);
	text_add(out, "  ");
	rank_label(out, peak->process, ", ");
	text_format(out, "process %d of ", peak->process->pid);
	escape_string(out, peak->recording->path);
	text_format(out, "%s\n", remark);
}

/* The process that held most, and one that is typical. */
static void extremes(struct text *out, const struct recording *recordings, size_t count)
{
	LIST(struct peak) peaks = {0};
	size_t median;

	for (const struct recording *each = recordings; each < recordings + count; each++) {
		for (size_t i = 0; i < each->model->processes.count; i++) {
			const struct process *process = each->model->processes.items[i];
			struct peak peak = {process_peak_bytes(process), process, each,
					    peaks.count};

			*list_push(&peaks) = peak;
		}
	}
	if (!peaks.count)
		return;
	qsort(peaks.items, peaks.count, sizeof(*peaks.items), highest_first);
	median = peaks.count / 2;
	text_format(out, "\nThe most allocated on one device, of %zu processes\n", peaks.count);
	for (size_t i = 0; i < peaks.count; i++)
		if (i < MOST_PEAKS || i == median || i + 1 == peaks.count)
			peak_row(out, &peaks.items[i],
				 i == median		? " (the median)"
				 : i + 1 == peaks.count ? " (the least)"
							: "");
	process_sections(out, peaks.items[0].process, false);
	if (median)
		process_sections(out, peaks.items[median].process, false);
	free(peaks.items);
}

static void each_in_turn(struct text *out, const struct recording *recordings, size_t count,
			 bool is_change, bool all)
{
	for (const struct recording *each = recordings; each < recordings + count; each++) {
		title(out, is_change ? "to " : each > recordings ? "\n" : "", each);
		for (size_t i = 0; !is_change && i < each->model->processes.count; i++)
			process_sections(out, each->model->processes.items[i], all);
	}
}

void memory_text(struct text *out, const struct recording *recordings, size_t count,
		 const struct recording *old, bool all)
{
	struct roll roll = roll_call(recordings, count);
	struct holders changed;

	roll_text(out, &roll, all);
	roll_free(&roll);
	if (old)
		title(out, "from ", old);
	if (count > DIGEST_FROM && !all) {
		text_add(out, old ? "to " : "");
		text_grouped(out, count);
		text_add(out, " recordings (--all shows each)\n");
		digest_of_notices(out, "  ", recordings, count);
		if (!old)
			extremes(out, recordings, count);
	} else {
		each_in_turn(out, recordings, count, old, all);
	}
	if (!old)
		return;
	changed = holders_changed(old, recordings, count);
	if (!changed.list.count)
		text_add(out, "\nEvery site holds the same in both.\n");
	holder_table(out, changed, true, all);
}
