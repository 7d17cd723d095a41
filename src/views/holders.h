/* Who holds what: sites that read the same are one holder. */
#ifndef CULENS_VIEWS_HOLDERS_H
#define CULENS_VIEWS_HOLDERS_H

#include "views/report.h"

struct holding {
	struct amount peak, end;
};

void holding_add(struct holding *sum, struct holding more);

static inline bool site_is_a_holder(const struct site *site)
{
	return (site_at_peak(site).count || site_unreleased(site).count) &&
	       !site_is_an_open_pool(site);
}

struct holder {
	const struct site *site; /* The first. */
	enum kind kind;
	uint64_t shown, lead; /* Hashes of its path. */
	struct holding now, old;
	bool is_old, is_new; /* In which of two runs it acquires anything. */
};

struct holders {
	LIST(struct holder) list;
};

/* Largest first. The caller frees the list, here and below. */
struct holders holders_of(const struct holdings *holdings, const struct account *account);

/* Over all processes and devices: those that differ between two runs, by the most first. */
struct holders holders_changed(const struct recording *old, const struct recording *recordings,
			       size_t count);

/* The most that each pool held which culens cannot see into; a list that ends with a NULL pool. */
struct closed_pool {
	const struct pool *pool;
	uint64_t bytes;
};

#define MAX_CLOSED_POOLS 8

void closed_pools_of(const struct model *model, struct closed_pool pools[MAX_CLOSED_POOLS]);

#endif
