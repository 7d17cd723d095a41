#include <stdlib.h>

#include "base/json.h"
#include "views/holders.h"
#include "views/memory.h"
#include "views/notices.h"
#include "views/ranks.h"
#include "views/stack.h"

#define SCHEMA 1

static void put_amount(struct text *out, const char *key, struct amount amount)
{
	json_open(out, key, '{');
	json_number(out, "count", amount.count);
	json_number(out, "bytes", amount.bytes);
	text_char(out, '}');
}

static void put_holding(struct text *out, struct holding holding)
{
	put_amount(out, "peak", holding.peak);
	put_amount(out, "end", holding.end);
}

static void put_change(struct text *out, const char *key, uint64_t now, uint64_t old)
{
	json_next(out, key);
	text_signed(out, (int64_t)(now - old));
}

static void put_holders(struct text *out, const char *key, struct holders holders, bool is_change)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < holders.list.count; i++) {
		const struct holder *holder = &holders.list.items[i];
		const struct site *site = holder->site;
		const struct pool *pool = site_reported_pool(site);

		json_open(out, NULL, '{');
		json_string(out, "kind", api_kinds[holder->kind].name);
		json_string(out, "call", site->actor.call);
		json_string(out, "pool", pool ? pool->name : NULL);
		put_holding(out, holder->now);
		if (is_change) {
			json_open(out, "old", '{');
			put_holding(out, holder->old);
			text_char(out, '}');
			put_change(out, "count", holder->now.end.count, holder->old.end.count);
			put_change(out, "bytes", holder->now.end.bytes, holder->old.end.bytes);
		}
		stack_json_led(out, "stack", NULL, site->actor.stack);
		text_char(out, '}');
	}
	text_char(out, ']');
	free(holders.list.items);
}

static void put_balance(struct text *out, const char *key, struct balance balance)
{
	struct breakdown parts = balance_break_down(&balance);

	json_open(out, key, '{');
	json_number(out, "time_ns", balance.ns);
	json_number(out, "tensors", parts.tensors);
	json_number(out, "pool_slack", parts.slack);
	json_number(out, "other", parts.other);
	if (balance.sampled)
		json_number(out, "rest", parts.rest);
	else
		json_string(out, "rest", NULL);
	json_number(out, "total", parts.total);
	text_char(out, '}');
}

static void put_timeline(struct text *out, const struct timeline *timeline)
{
	static const char *const keys[SERIES] = {"total", "allocated", "tensors"};

	json_open(out, "timeline", '{');
	json_number(out, "start_ns", timeline->start_ns);
	json_number(out, "slice_ns", timeline->slice_ns);
	for (int series = 0; series < SERIES; series++) {
		json_open(out, keys[series], '[');
		for (size_t i = 0; i < timeline->count; i++)
			json_number(out, NULL, timeline->slices[i].of[series]);
		text_char(out, ']');
	}
	text_char(out, '}');
}

static void put_account(struct text *out, size_t recording, const struct process *process,
			const struct account *account)
{
	json_open(out, NULL, '{');
	json_number(out, "recording", recording);
	json_number(out, "pid", process->pid);
	rank_json(out, process);
	json_device(out, account->device);
	put_balance(out, "peak", account->peak);
	put_balance(out, "end", account_at_end(account));
	if (account->device == DEVICE_HOST) {
		json_number(out, "peak_resident_bytes", account->most_total);
	} else {
		json_number(out, "peak_pool_bytes", account->most_pool);
		json_number(out, "peak_tensor_bytes", account->most_tensors);
		json_number(out, "capacity_bytes",
			    account->sample.used + account->sample.available);
	}
	put_holders(out, "sites", holders_of(process->holdings, account), false);
	put_timeline(out, &account->timeline);
	text_char(out, '}');
}

void memory_json(struct text *out, const struct recording *recordings, size_t count,
		 const struct recording *old)
{
	struct roll roll = roll_call(recordings, count);
	bool complete = !old || recording_is_complete(old);

	text_char(out, '{');
	json_number(out, "schema", SCHEMA);
	json_open(out, "accounts", '[');
	for (size_t index = 0; index < count; index++) {
		const struct model *model = recordings[index].model;

		complete &= recording_is_complete(&recordings[index]);
		for (size_t i = 0; i < model->processes.count; i++) {
			const struct process *process = model->processes.items[i];

			for (size_t j = 0; j < process->holdings->accounts.count; j++)
				put_account(out, index, process,
					    process->holdings->accounts.items[j]);
		}
	}
	text_char(out, ']');
	json_open(out, "closed_pools", '[');
	for (size_t index = 0; index < count; index++)
		report_closed_pools(out, &recordings[index], index);
	text_char(out, ']');
	if (old)
		put_holders(out, "diff", holders_changed(old, recordings, count), true);
	roll_json(out, &roll, recordings);
	roll_free(&roll);
	json_bool(out, "complete", complete);
	text_add(out, "}\n");
}
