#include "model/holdings.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/limits.h"

void holdings_advance(struct holdings *holdings, uint64_t ns)
{
	holdings->now.by[BY_TIME] = MOST(holdings->now.by[BY_TIME], ns);
	if (likely(holdings->counting) || ns < holdings->since_ns)
		return;
	holdings->counting = true;
	for (size_t i = 0; i < holdings->accounts.count; i++)
		account_start_counting(holdings->accounts.items[i], holdings->since_ns);
}

struct account *holdings_find_account(const struct holdings *holdings, int device)
{
	for (size_t i = 0; i < holdings->accounts.count; i++)
		if (holdings->accounts.items[i]->device == device)
			return holdings->accounts.items[i];
	return NULL;
}

struct account *holdings_account(struct holdings *holdings, int device)
{
	size_t at = holdings->accounts.count;
	struct account *account;

	device = device < DEVICE_HOST ? LAST_DEVICE : LEAST(device, LAST_DEVICE);
	account = holdings_find_account(holdings, device);
	if (account)
		return account;
	account = memory_zeroed(1, sizeof(*account));
	account->device = device;
	account->counting = holdings->counting;
	/* In order of their devices, and the host last. */
	list_push(&holdings->accounts);
	for (; at && (unsigned)holdings->accounts.items[at - 1]->device > (unsigned)device; at--)
		holdings->accounts.items[at] = holdings->accounts.items[at - 1];
	holdings->accounts.items[at] = account;
	return account;
}

static enum share share_of(const struct site *site)
{
	bool for_tensors = site->pool && site->pool->tells_of_tensors;

	if (site->kind == KIND_TENSOR)
		return SHARE_TENSORS;
	if (site->kind == KIND_STREAM_ORDERED)
		return for_tensors ? SHARE_ORDERED_TENSORS : SHARE_ORDERED;
	return for_tensors && site->kind != KIND_GRAPH_MEMORY ? SHARE_POOL : SHARE_OTHER;
}

/* A stack ends in one call, so only a site without one needs the call to tell it apart. */
static uint64_t major_key(struct actor actor)
{
	return actor.stack ? actor.stack->shape : (uintptr_t)actor.call;
}

static uint8_t open_span(const struct holdings *holdings)
{
	return holdings->marks.stage == SPAN_OPEN ? holdings->marks.span : SPAN_NONE;
}

static uint64_t minor_key(const struct holdings *holdings, enum kind kind, int device)
{
	return (uint64_t)(uint32_t)device << 32 | open_span(holdings) << 16 | kind << 1 |
	       holdings->counting;
}

struct site *holdings_find_site(const struct holdings *holdings, struct actor actor, enum kind kind,
				int device)
{
	return map_get(&holdings->sites_by_key, major_key(actor),
		       minor_key(holdings, kind, device));
}

struct site *holdings_site(struct holdings *holdings, struct actor actor, enum kind kind,
			   int device)
{
	struct site *site = holdings_find_site(holdings, actor, kind, device);

	if (likely(site))
		return site;
	site = memory_zeroed(1, sizeof(*site));
	site->actor = actor;
	site->kind = kind;
	site->span = open_span(holdings);
	site->account = holdings_account(holdings, device);
	if (api_kinds[kind].place == PLACE_DEVICE && device != DEVICE_HOST && kind != KIND_TENSOR)
		site->pool = stack_pool(actor.stack);
	if (site->pool && holdings->lacks_tensors && kind != KIND_STREAM_ORDERED)
		site->pool = pool_without_tensors(site->pool);
	site->share = share_of(site);
	site->in_nccl = !site_is_of_heap(site) && kind != KIND_TENSOR &&
			stack_enters(actor.stack, "libnccl");
	map_put(&holdings->sites_by_key, major_key(actor), minor_key(holdings, kind, device), site);
	if (holdings->counting && !(api_kinds[kind].flags & KIND_IS_PART))
		*list_push(&holdings->sites) = site;
	return site;
}

void holdings_sample(struct holdings *holdings, int device, const struct record_sample *sample)
{
	struct history *resident = &holdings->resident;
	struct account *account = holdings_account(holdings, device);

	account_sample(account, sample, holdings->now.by[BY_TIME]);
	holdings_tell(holdings, account, NULL);
	if (device != DEVICE_HOST || !holdings->counting)
		return;
	/* A sample comes only with a change, so the last one has held until now. */
	if (resident->beat.count)
		history_add(resident, &holdings->now, resident->latest, RESIDENT_WINDOWS);
	history_add(resident, &holdings->now,
		    (struct amount){sample->used - sample->part, sample->part}, RESIDENT_WINDOWS);
}

static void before_change(struct site *site)
{
	site->at_peak = site_at_peak(site);
	site->peak_serial = site->account->peak_serial;
}

void holdings_add(struct holdings *holdings, struct site *site, uint64_t bytes, bool replaces)
{
	struct amount before = site_unreleased(site);

	if (replaces)
		before.bytes += site->released_bytes;
	history_add(&site->history, &holdings->now, before, SITE_WINDOWS);
	before_change(site);
	amount_add(&site->live, (struct amount){1, bytes});
	site->top = site->live;
	site->reused -= site->reused_and_released;
	site->reused_and_released = 0;
	site->threads |= 1ULL << holdings->tid % 64;
	if (site->history.beat.count == 1)
		site->thread_ends_before = holdings->thread_ends;
	site->thread_ends = holdings->thread_ends - site->thread_ends_before;
	site->halved_at = 0;
	site->released_at = UINT64_MAX;
	if (bytes)
		account_add(site->account, site->share, bytes, holdings->now.by[BY_TIME]);
	holdings_tell(holdings, site->account, site);
}

void holdings_remove(struct holdings *holdings, struct site *site, struct amount amount)
{
	if (!site->halved_at && site->released_at != holdings->now.by[BY_CALLS])
		site->settled = site->live;
	site->released_at = holdings->now.by[BY_CALLS];
	before_change(site);
	site->live.count -= amount.count;
	site->live.bytes -= amount.bytes;
	site->released_bytes = amount.bytes;
	if (!site->halved_at && site->live.count * 2 <= site->top.count &&
	    site->live.bytes * 2 <= site->top.bytes)
		site->halved_at = holdings->now.by[BY_EVENTS];
	if (amount.bytes)
		account_remove(site->account, site->share, amount.bytes, holdings->now.by[BY_TIME]);
	holdings_tell(holdings, site->account, site);
}

void holdings_split(struct site *site)
{
	before_change(site);
	site->live.count++;
}

static uint64_t hash_actor(struct actor actor)
{
	return hash_word((uintptr_t)actor.stack, (uintptr_t)actor.call);
}

void holdings_add_clobber(struct holdings *holdings, const struct clobber *clobber)
{
	uint64_t major = hash_word(hash_actor(clobber->search), clobber->guarded);
	uint64_t minor = hash_word(hash_actor(clobber->reader), clobber->doubt != NULL);
	struct clobber *kept = map_get(&holdings->clobbers_by_key, major, minor);

	if (!holdings->counting)
		return;
	if (!kept) {
		kept = *list_push(&holdings->clobbers) = memory_copy(clobber, sizeof(*clobber));
		map_put(&holdings->clobbers_by_key, major, minor, kept);
	}
	kept->count++;
	kept->latest_ns = holdings->now.by[BY_TIME];
	kept->all_overlaps += clobber->overlap;
}

#define EARLIER_THEN_OWN(holdings, list, index)                                                    \
	((index) < (holdings)->earlier.list.count ? (holdings)->earlier.list.items[index]          \
	 : !(holdings)->earlier.is_final &&                                                        \
			 (index) - (holdings)->earlier.list.count < (holdings)->list.count         \
		 ? (holdings)->list.items[(index) - (holdings)->earlier.list.count]                \
		 : NULL)

const struct bad_free *holdings_bad_free(const struct holdings *holdings, size_t index)
{
	return EARLIER_THEN_OWN(holdings, bad_frees, index);
}

const struct clobber *holdings_clobber(const struct holdings *holdings, size_t index)
{
	return EARLIER_THEN_OWN(holdings, clobbers, index);
}

static void free_site(void *site)
{
	history_free(&((struct site *)site)->history);
	free(site);
}

void holdings_free(struct holdings *holdings)
{
	for (size_t i = 0; i < holdings->accounts.count; i++)
		free(holdings->accounts.items[i]);
	for (size_t i = 0; i < holdings->bad_frees.count; i++)
		free(holdings->bad_frees.items[i]);
	map_free(&holdings->clobbers_by_key, free);
	free(holdings->clobbers.items);
	free(holdings->accounts.items);
	free(holdings->sites.items);
	free(holdings->bad_frees.items);
	earlier_clear(&holdings->earlier);
	incidents_free(&holdings->incidents);
	marks_free(&holdings->marks);
	history_free(&holdings->resident);
	map_free(&holdings->beats, free);
	map_free(&holdings->sites_by_key, free_site);
}
