#include "model/account.h"

/* A sample that comes this soon after a peak says more about it than the one before. */
#define SOON (200 * MILLISECOND)

static uint64_t ordered(const struct balance *balance)
{
	return balance->bytes[SHARE_ORDERED] + balance->bytes[SHARE_ORDERED_TENSORS];
}

static uint64_t tensors(const struct balance *balance)
{
	return balance->bytes[SHARE_TENSORS] + balance->bytes[SHARE_ORDERED_TENSORS];
}

/* Tensors outside any known pool, as where its stacks were lost, still take their room. */
static uint64_t allocated(const struct balance *balance)
{
	return balance->bytes[SHARE_OTHER] + ordered(balance) +
	       MOST(balance->bytes[SHARE_POOL], balance->bytes[SHARE_TENSORS]);
}

static uint64_t driver_slack(const struct balance *balance)
{
	return balance->driver_pool - LEAST(ordered(balance), balance->driver_pool);
}

struct breakdown balance_break_down(const struct balance *balance)
{
	struct breakdown parts = {
		.tensors = tensors(balance),
		.other = balance->bytes[SHARE_OTHER] + balance->bytes[SHARE_ORDERED],
		.rest = balance->rest,
		.total = allocated(balance) + driver_slack(balance) + balance->rest,
	};

	parts.slack = parts.total - parts.tensors - parts.other - parts.rest;
	return parts;
}

static void note_change(struct account *account, uint64_t ns)
{
	const struct balance *now = &account->now;
	struct reading reading = {{account->sample.used, allocated(now), tensors(now)}};

	account->now.ns = ns;
	if (unlikely(!account->counting))
		return;
	if (account->device != DEVICE_HOST)
		reading.of[SERIES_TOTAL] = allocated(now) + driver_slack(now) + now->rest;
	account->most_total = MOST(account->most_total, reading.of[SERIES_TOTAL]);
	timeline_set(&account->timeline, ns, reading);
}

/* A pool is largest for a long time, so within that time the peak is that of its tensors. */
static void look_for_peak(struct account *account)
{
	const struct balance *now = &account->now, *peak = &account->peak;

	if (unlikely(!account->counting))
		return;
	account->most_pool = MOST(account->most_pool, now->bytes[SHARE_POOL]);
	account->most_tensors = MOST(account->most_tensors, tensors(now));
	if (allocated(now) > allocated(peak) ||
	    (allocated(now) == allocated(peak) && tensors(now) > tensors(peak))) {
		account->peak = *now;
		account->peak_serial++;
		account->peak_needs_sample = true;
	}
}

void account_start_counting(struct account *account, uint64_t ns)
{
	account->counting = true;
	note_change(account, ns);
	look_for_peak(account);
}

void account_add(struct account *account, enum share share, uint64_t bytes, uint64_t ns)
{
	account->now.bytes[share] += bytes;
	if (account->device != DEVICE_HOST)
		memset(account->abandoned, 0, sizeof(account->abandoned));
	note_change(account, ns);
	look_for_peak(account);
}

void account_remove(struct account *account, enum share share, uint64_t bytes, uint64_t ns)
{
	account->now.bytes[share] -= bytes;
	note_change(account, ns);
}

void balance_take_sample(struct balance *balance, const struct record_sample *sample)
{
	balance->sampled = true;
	balance->driver_pool = sample->part;
	balance->rest =
		sample->used - LEAST(sample->used, allocated(balance) + driver_slack(balance));
}

void account_sample(struct account *account, const struct record_sample *sample, uint64_t ns)
{
	struct balance *now = &account->now, *peak = &account->peak;

	account->sample = *sample;
	if (account->device != DEVICE_HOST) {
		balance_take_sample(now, sample);
		if (account->counting)
			account->most_pool = MOST(account->most_pool, sample->part_peak);
	}
	if (account->peak_needs_sample && (!peak->sampled || ns < peak->ns + SOON)) {
		peak->sampled = now->sampled;
		peak->driver_pool = MOST(peak->driver_pool, now->driver_pool);
		peak->rest = now->rest;
	}
	account->peak_needs_sample = false;
	note_change(account, ns);
}

struct balance account_at_end(const struct account *account)
{
	struct balance end = account->now;

	for (int share = 0; share < SHARES; share++)
		end.bytes[share] += account->abandoned[share];
	return end;
}
