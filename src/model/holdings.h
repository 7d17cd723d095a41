/* What one process has acquired and still holds, by site. This is what outlasts the process. */
#ifndef CULENS_MODEL_HOLDINGS_H
#define CULENS_MODEL_HOLDINGS_H

#include "api/resources.h"
#include "base/memory.h"
#include "model/account.h"
#include "model/earlier.h"
#include "model/marks.h"

#define SITE_WINDOWS 32
/* More, since the part of a run that matters may be a short one. */
#define RESIDENT_WINDOWS 1024

/* All that one stack acquires of one kind, on one device. */
struct site {
	struct actor actor;
	enum kind kind;
	struct account *account;
	enum share share;
	const struct pool *pool;

	struct amount live;
	struct amount abandoned; /* Never released, but gone with its context. */
	struct moment abandoned_at,
		last_before_that; /* The latest such end, and its acquisition. */
	struct amount top;	  /* Live just after its latest acquisition. */
	struct amount settled;	  /* Live before its latest run of releases, up to the halving. */
	uint64_t released_at;	  /* BY_CALLS. */
	uint64_t halved_at;	  /* BY_EVENTS, when half of that had gone; or 0. */
	/* Of the blocks in `top`, those that were used again after later ones had come. */
	uint64_t reused, reused_and_released;
	uint64_t threads; /* A bit for each that acquired, modulo 64. */
	uint32_t thread_ends,
		thread_ends_before; /* In the process, while it acquired and before. */
	uint64_t released_bytes;    /* By its latest release. */
	struct history history;	    /* Of what was live just before each acquisition. */

	/* Of a library's handles: the live bytes that were allocated inside their creation. */
	uint64_t charged, charged_at_top;
	struct site *charged_to; /* Of such bytes: where the latest of them are charged. */
	uint8_t span;		 /* Of marks: what is acquired in one has sites of its own. */
	bool in_nccl;
	bool in_log; /* It is in the program's callback for a library's log. */

	/* Saved before its first change after a peak. Until then, that is what is live. */
	struct amount at_peak;
	uint64_t peak_serial;
};

/* On disk. */
enum bad_free_cause {
	FREED_TWICE = 0,
	FREED_BY_WRONG_FUNCTION = 1,
	FREED_INSIDE = 2,
	FREED_NOTHING = 3,
};

/* The first of `count` with one stack and one cause. */
struct bad_free {
	enum bad_free_cause cause;
	uint64_t count, latest_ns;
	struct actor actor, first_free;
	const struct site *site; /* Of the block, unless there is none. */
	uint64_t value, offset, bytes;
};

/* The first of `count` calls that read what a search had left, with the same two stacks. */
struct clobber {
	struct actor search, reader;
	uint64_t count, all_overlaps, latest_ns;
	int device;
	uint64_t address, bytes; /* Of the searched output. */
	uint64_t overlap;	 /* The bytes of that which were read. */
	const char *factor_name; /* NULL where the output is also an input. */
	double factor;
	uint32_t plans;	   /* How many were executed on it; 0 for a search by a call of its own. */
	bool guarded;	   /* --guard undid it. */
	const char *doubt; /* Why it may have been rewritten in between, or NULL. */
};

struct holdings;

/* Hears of each change to an account, in order of time: at a site, or with NULL by a sample. */
struct holdings_observer {
	void (*changed)(void *context, const struct holdings *holdings,
			const struct account *account, const struct site *site);
	void *context;
};

/* A zeroed struct with a since_ns is ready. */
struct holdings {
	struct holdings_observer observer; /* Or zeroed. */
	uint32_t image;
	bool lacks_tensors; /* They were not recorded. */
	uint64_t since_ns;  /* What is acquired before this is at no listed site. */
	bool counting;	    /* That time has come. */
	struct moment now;
	uint32_t tid; /* Of the event that is being replayed. */
	uint32_t thread_ends;
	uint64_t first_call_ns;
	struct beat launches;
	bool has_heap;
	bool is_resumed; /* From a carry: its observer has not heard of what came before. */
	LIST(struct account *) accounts;
	LIST(struct site *) sites;
	LIST(struct bad_free *) bad_frees;
	LIST(struct clobber *) clobbers;
	struct incidents incidents;
	struct earlier earlier;
	struct marks marks;
	struct history resident; /* Its bytes are anonymous memory, and its count all other. */
	struct map beats;	 /* Of each function, and each kernel: struct beat. */
	struct map sites_by_key, clobbers_by_key;
};

void holdings_advance(struct holdings *holdings, uint64_t ns);
struct site *holdings_site(struct holdings *holdings, struct actor actor, enum kind kind,
			   int device);
struct account *holdings_account(struct holdings *holdings, int device);

/* These two give NULL where nothing has been acquired or sampled. */
struct site *holdings_find_site(const struct holdings *holdings, struct actor actor, enum kind kind,
				int device);
struct account *holdings_find_account(const struct holdings *holdings, int device);
void holdings_sample(struct holdings *holdings, int device, const struct record_sample *sample);

/* `replaces`: it takes the place of the site's latest release, which so was no fall. */
void holdings_add(struct holdings *holdings, struct site *site, uint64_t bytes, bool replaces);
void holdings_remove(struct holdings *holdings, struct site *site, struct amount amount);

/* Has a site go on holding more blocks than it acquired, where one is cut in two. */
void holdings_split(struct site *site);

/* Counts one more of it. */
void holdings_add_clobber(struct holdings *holdings, const struct clobber *clobber);

/* The earlier ones, and then those since, of which some may have a count of 0. NULL at the end. */
const struct bad_free *holdings_bad_free(const struct holdings *holdings, size_t index);
const struct clobber *holdings_clobber(const struct holdings *holdings, size_t index);

static inline void holdings_tell(const struct holdings *holdings, const struct account *account,
				 const struct site *site)
{
	if (unlikely(holdings->observer.changed))
		holdings->observer.changed(holdings->observer.context, holdings, account, site);
}

void holdings_free(struct holdings *holdings);

static inline struct amount site_at_peak(const struct site *site)
{
	return site->peak_serial == site->account->peak_serial ? site->at_peak : site->live;
}

static inline struct amount site_unreleased(const struct site *site)
{
	return (struct amount){site->live.count + site->abandoned.count,
			       site->live.bytes + site->abandoned.bytes};
}

/* What it had come to hold before the program let go of it, without what was just passing. */
static inline struct amount site_held(const struct site *site)
{
	const struct amount *floor = &site->history.windows[site->history.window_count - 1].floor;
	struct amount held = site->halved_at ? site->settled : site->live;

	return held.count >= floor->count && held.bytes >= floor->bytes ? held : site->top;
}

/* Before its latest acquisition. */
static inline bool site_held_any_before(const struct site *site)
{
	return site->history.latest.count || site->history.latest.bytes;
}

static inline bool site_is_in_use(const struct site *site)
{
	return site->reused * 2 >= site->top.count;
}

static inline bool site_is_of_heap(const struct site *site)
{
	return site->kind == KIND_HEAP || site->kind == KIND_MMAP;
}

static inline bool site_is_of_tensors(const struct site *site)
{
	return site->share == SHARE_TENSORS || site->share == SHARE_ORDERED_TENSORS;
}

/* A pool that can be seen into is its tensors and its slack, and holds nothing itself. */
static inline bool site_is_an_open_pool(const struct site *site)
{
	return site->share == SHARE_POOL && site->account->most_tensors;
}

/* With cudaMallocAsync a tensor is a driver's block, but it is reported as any other tensor is. */
static inline enum kind site_reported_kind(const struct site *site)
{
	return site_is_of_tensors(site) ? KIND_TENSOR : site->kind;
}

static inline const struct pool *site_reported_pool(const struct site *site)
{
	return site_is_of_tensors(site) ? NULL : site->pool;
}

#endif
