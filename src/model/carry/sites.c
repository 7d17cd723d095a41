/* Carries a process's history: how far it has got, and what each device and site has held. */
#include "model/carry/subjects.h"

static void code_progress(struct coder *coder, struct holdings *holdings)
{
	code_moment(coder, &holdings->now);
	CODE(coder, holdings->first_call_ns);
	CODE(coder, holdings->thread_ends);
	CODE(coder, holdings->has_heap);
	CODE(coder, holdings->incidents.launches);
	CODE(coder, coder->estate->contexts.latest_device);
	CODE(coder, coder->estate->moving_a_file);
	if (!holdings->counting)
		return;
	code_beat(coder, &holdings->launches);
	code_history(coder, &holdings->resident, RESIDENT_WINDOWS);
}

void read_progress(struct coder *coder)
{
	struct holdings *holdings = &coder->estate->holdings;

	/* It is the first of its process's. */
	if (holdings->accounts.count || holdings->resident.window_count)
		return;
	holdings_advance(holdings, 0);
	holdings->is_resumed = true;
	code_progress(coder, holdings);
}

void read_beats(struct coder *coder)
{
	while (coder_has_more(coder)) {
		uint64_t function = code_number(coder, 0), kernel = code_number(coder, 0);

		code_beat(coder, map_get_or_add(&coder->estate->holdings.beats, function, kernel,
						sizeof(struct beat)));
	}
}

static void write_beats(struct coder *coder, const struct map *beats)
{
	coder_begin(coder, SUBJECT_BEATS);
	MAP_FOR_EACH(entry, beats) {
		coder_next_row(coder);
		code_number(coder, entry->major);
		code_number(coder, entry->minor);
		code_beat(coder, entry->value);
	}
	coder_end(coder);
}

static void code_shares(struct coder *coder, uint64_t *bytes)
{
	CODE(coder, bytes[SHARE_OTHER]);
	CODE(coder, bytes[SHARE_POOL]);
	CODE(coder, bytes[SHARE_TENSORS]);
	CODE(coder, bytes[SHARE_ORDERED]);
	CODE(coder, bytes[SHARE_ORDERED_TENSORS]);
}

static void code_balance(struct coder *coder, struct balance *balance)
{
	CODE(coder, balance->ns);
	code_shares(coder, balance->bytes);
	CODE(coder, balance->sampled);
	CODE(coder, balance->driver_pool);
	CODE(coder, balance->rest);
}

static void code_reading(struct coder *coder, struct reading *reading)
{
	CODE(coder, reading->of[SERIES_TOTAL]);
	CODE(coder, reading->of[SERIES_ALLOCATED]);
	CODE(coder, reading->of[SERIES_TENSORS]);
}

static void code_timeline(struct coder *coder, struct timeline *timeline)
{
	CODE(coder, timeline->start_ns);
	CODE(coder, timeline->slice_ns);
	CODE(coder, timeline->count);
	if (timeline->count > TIMELINE_SLICES || !timeline->slice_ns ||
	    timeline->slice_ns > INT64_MAX / TIMELINE_SLICES)
		timeline->count = 0;
	code_reading(coder, &timeline->latest);
	for (size_t i = 0; i < timeline->count; i++)
		code_reading(coder, &timeline->slices[i]);
}

static void code_account(struct coder *coder, struct account *account)
{
	code_balance(coder, &account->now);
	code_shares(coder, account->abandoned);
	CODE(coder, account->sample.used);
	CODE(coder, account->sample.available);
	CODE(coder, account->sample.part);
	CODE(coder, account->sample.part_peak);
	if (!account->counting)
		return;
	code_balance(coder, &account->peak);
	CODE(coder, account->peak_needs_sample);
	CODE(coder, account->most_pool);
	CODE(coder, account->most_tensors);
	CODE(coder, account->most_total);
	code_timeline(coder, &account->timeline);
}

static bool code_device(struct coder *coder, int *device)
{
	CODE(coder, *device);
	return coder_require(coder, *device >= DEVICE_HOST && *device <= UINT16_MAX);
}

void read_account(struct coder *coder)
{
	struct holdings *holdings = &coder->estate->holdings;
	struct account *account;
	int device = 0;

	if (!code_device(coder, &device) || holdings_find_account(holdings, device))
		return;
	account = holdings_account(holdings, device);
	code_account(coder, account);
	holdings_tell(holdings, account, NULL);
}

static void code_site_itself(struct coder *coder, struct site *site)
{
	struct amount at_peak = coder->is_reading ? (struct amount){0} : site_at_peak(site);

	code_history(coder, &site->history, SITE_WINDOWS);
	code_amount(coder, &site->live);
	code_amount(coder, &site->abandoned);
	code_moment(coder, &site->abandoned_at);
	code_moment(coder, &site->last_before_that);
	code_amount(coder, &site->top);
	code_amount(coder, &site->settled);
	code_amount(coder, &at_peak);
	CODE(coder, site->released_at);
	CODE(coder, site->halved_at);
	CODE(coder, site->reused);
	CODE(coder, site->reused_and_released);
	CODE(coder, site->threads);
	CODE(coder, site->thread_ends);
	CODE(coder, site->thread_ends_before);
	CODE(coder, site->released_bytes);
	CODE(coder, site->charged);
	CODE(coder, site->charged_at_top);
	CODE(coder, site->in_log);
	if (coder->is_reading)
		site->at_peak = at_peak;
}

void read_site(struct coder *coder)
{
	struct holdings *holdings = &coder->estate->holdings;
	struct site read = {0}, *site;
	int device = 0;

	code_actor(coder, &read.actor);
	code_kind(coder, &read.kind);
	code_device(coder, &device);
	code_site_itself(coder, &read);
	if (!coder_require(coder, read.actor.call && read.history.window_count) ||
	    holdings_find_site(holdings, read.actor, read.kind, device)) {
		history_free(&read.history);
		return;
	}
	site = holdings_site(holdings, read.actor, read.kind, device);
	read.account = site->account;
	read.share = site->share;
	read.pool = site->pool;
	read.in_nccl = site->in_nccl;
	read.span = site->span;
	read.peak_serial = site->account->peak_serial;
	*site = read;
	holdings_tell(holdings, site->account, site);
}

static void write_site(struct coder *coder, struct site *site)
{
	coder_begin(coder, SUBJECT_SITE);
	code_site(coder, &site);
	code_site_itself(coder, site);
	coder_end(coder);
}

void read_charge(struct coder *coder)
{
	struct site *site = NULL;

	code_site(coder, &site);
	if (site)
		code_site(coder, &site->charged_to);
}

static void write_charge(struct coder *coder, struct site *site)
{
	if (!site->charged_to)
		return;
	coder_begin(coder, SUBJECT_CHARGE);
	code_site(coder, &site);
	code_site(coder, &site->charged_to);
	coder_end(coder);
}

void sites_write(struct coder *coder)
{
	struct holdings *holdings = &coder->estate->holdings;

	coder_begin(coder, SUBJECT_PROGRESS);
	code_progress(coder, holdings);
	coder_end(coder);
	write_beats(coder, &holdings->beats);
	for (size_t i = 0; i < holdings->accounts.count; i++) {
		coder_begin(coder, SUBJECT_ACCOUNT);
		code_device(coder, &holdings->accounts.items[i]->device);
		code_account(coder, holdings->accounts.items[i]);
		coder_end(coder);
	}
	/* The checks go by the order of the list, which leaves out parts of other resources. */
	for (size_t i = 0; i < holdings->sites.count; i++)
		write_site(coder, holdings->sites.items[i]);
	MAP_FOR_EACH(entry, &holdings->sites_by_key)
		if (api_kinds[((struct site *)entry->value)->kind].flags & KIND_IS_PART)
			write_site(coder, entry->value);
	MAP_FOR_EACH(entry, &holdings->sites_by_key)
		write_charge(coder, entry->value);
}
