#include "views/holders.h"

#include <stdlib.h>

#include "base/order.h"
#include "model/path.h"

struct gathering {
	struct holders holders;
	struct map indexes; /* One past each holder's, as a pointer. */
	struct path path;
};

void holding_add(struct holding *sum, struct holding more)
{
	amount_add(&sum->peak, more.peak);
	amount_add(&sum->end, more.end);
}

static void gather(struct gathering *gathering, uint64_t key, const struct holder *holder)
{
	uintptr_t index = (uintptr_t)map_get(&gathering->indexes, key, holder->kind);
	struct holder *kept;

	if (!index) {
		*list_push(&gathering->holders.list) = *holder;
		map_put(&gathering->indexes, key, holder->kind,
			(void *)gathering->holders.list.count);
		return;
	}
	kept = &gathering->holders.list.items[index - 1];
	holding_add(&kept->now, holder->now);
	holding_add(&kept->old, holder->old);
	kept->is_old |= holder->is_old;
	kept->is_new |= holder->is_new;
}

/* With a NULL account, those of all. */
static void gather_sites(struct gathering *gathering, const struct holdings *holdings,
			 const struct account *account, bool old)
{
	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];
		struct holding holding = {site_at_peak(site), site_unreleased(site)};
		struct holder holder = {site, site_reported_kind(site), .is_old = old,
					.is_new = !old};

		if ((account && site->account != account) || !site_is_a_holder(site))
			continue;
		path_expand_stack(&gathering->path, site->actor.stack);
		holder.shown = path_hash(&gathering->path, DETAIL_SHOWN);
		holder.lead = path_hash(&gathering->path, DETAIL_LEAD);
		*(old ? &holder.old : &holder.now) = holding;
		gather(gathering, holder.shown, &holder);
	}
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

#define MOST_CHANGED(field)                                                                        \
	ORDER(distance(b->now.field, b->old.field), distance(a->now.field, a->old.field))

static int by_peak(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;
	uint64_t most_a = MOST(a->now.peak.bytes, a->now.end.bytes);
	uint64_t most_b = MOST(b->now.peak.bytes, b->now.end.bytes);
	const int orders[] = {ORDER(most_b, most_a), MOST_CHANGED(end.count),
			      MOST_CHANGED(peak.count), ORDER(a->shown, b->shown)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static int by_change(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;
	const int orders[] = {MOST_CHANGED(end.bytes), MOST_CHANGED(end.count),
			      MOST_CHANGED(peak.bytes), MOST_CHANGED(peak.count),
			      ORDER(a->shown, b->shown)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static struct holders finish(struct gathering *gathering, int (*order)(const void *, const void *))
{
	struct holders holders = gathering->holders;

	if (order && holders.list.count)
		qsort(holders.list.items, holders.list.count, sizeof(struct holder), order);
	map_free(&gathering->indexes, NULL);
	path_free(&gathering->path);
	return holders;
}

struct holders holders_of(const struct holdings *holdings, const struct account *account)
{
	struct gathering gathering = {0};

	gather_sites(&gathering, holdings, account, false);
	return finish(&gathering, by_peak);
}

static void gather_model(struct gathering *gathering, const struct model *model, bool old)
{
	for (size_t i = 0; i < model->processes.count; i++)
		gather_sites(gathering, model->processes.items[i]->holdings, NULL, old);
}

struct holders holders_changed(const struct recording *old, const struct recording *recordings,
			       size_t count)
{
	struct gathering by_path = {0}, by_line = {0};
	struct holders exact, changed;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		gather_model(&by_path, recordings[i].model, false);
	gather_model(&by_path, old->model, true);
	exact = finish(&by_path, NULL);
	/* The two runs may reach one line through different callers, as with a profiler on. */
	for (size_t i = 0; i < exact.list.count; i++) {
		const struct holder *holder = &exact.list.items[i];

		gather(&by_line, holder->is_old && holder->is_new ? holder->shown : holder->lead,
		       holder);
	}
	free(exact.list.items);
	changed = finish(&by_line, by_change);
	for (size_t i = 0; i < changed.list.count; i++)
		if (memcmp(&changed.list.items[i].now, &changed.list.items[i].old,
			   sizeof(struct holding)) != 0)
			changed.list.items[kept++] = changed.list.items[i];
	changed.list.count = kept;
	return changed;
}

void closed_pools_of(const struct model *model, struct closed_pool pools[MAX_CLOSED_POOLS])
{
	memset(pools, 0, MAX_CLOSED_POOLS * sizeof(*pools));
	for (size_t i = 0; model->ledger && i < model->processes.count; i++) {
		const struct holdings *holdings = model->processes.items[i]->holdings;

		for (size_t j = 0; j < holdings->sites.count; j++) {
			const struct site *site = holdings->sites.items[j];
			size_t at = 0;

			if (!site->pool ||
			    (site->pool->tells_of_tensors && site->account->most_tensors))
				continue;
			while (at + 2 < MAX_CLOSED_POOLS && pools[at].pool &&
			       pools[at].pool != site->pool)
				at++;
			pools[at].pool = site->pool;
			pools[at].bytes += site_at_peak(site).bytes;
		}
	}
}
