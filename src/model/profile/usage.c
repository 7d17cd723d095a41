#include "model/profile/usage.h"

#include <stdlib.h>

#include "base/order.h"

#define MOST_WAITING (64 * 1024)
#define FIRST_SLICE MICROSECOND
/* No framework takes this long over one launch, so the host was at something else. */
#define LONG_GAP (500 * MICROSECOND)
/* To wake from a wait, look at the result and launch again. */
#define RESTART (100 * MICROSECOND)
/* From a launch's return until the device can start on it. */
#define LAUNCH_LATENCY (10 * MICROSECOND)

struct busy_spell {
	uint64_t start_ns, end_ns;
	uint64_t called_ns, returned_ns, waited_ns; /* Of its launch. */
	uint64_t staged_bytes, kept_caller_ns;
	bool is_kernel, is_debut, is_readback;
};

static void add_slice(struct usage_slice *sum, const struct usage_slice *more)
{
	for (enum spent spent = 0; spent < SPENTS; spent++)
		sum->ns[spent] += more->ns[spent];
	sum->operations += more->operations;
	sum->kernels += more->kernels;
	sum->kernel_ns += more->kernel_ns;
	sum->debuts += more->debuts;
	sum->waits += more->waits;
	sum->pageable_bytes += more->pageable_bytes;
}

struct usage_slice usage_sum(const struct usage *usage, size_t from, size_t to)
{
	struct usage_slice sum = {0};

	while (from < to)
		add_slice(&sum, &usage->slices[from++]);
	return sum;
}

static size_t slice_at(const struct usage *usage, uint64_t ns)
{
	return (ns - usage->start_ns) / usage->slice_ns;
}

static void make_room_until(struct usage *usage, uint64_t ns)
{
	while (slice_at(usage, ns) >= USAGE_SLICES) {
		for (size_t i = 0; i < USAGE_SLICES / 2; i++)
			usage->slices[i] = usage_sum(usage, 2 * i, 2 * i + 2);
		memset(usage->slices + USAGE_SLICES / 2, 0, sizeof(usage->slices) / 2);
		usage->slice_ns *= 2;
	}
}

static uint64_t part_in_slice(const struct usage *usage, uint64_t from_ns, uint64_t to_ns)
{
	return LEAST(to_ns - from_ns,
		     usage->slice_ns - (from_ns - usage->start_ns) % usage->slice_ns);
}

/* Accounts for the time from the end so far until then. */
static void spend_until(struct usage *usage, enum spent spent, uint64_t until_ns)
{
	while (usage->end_ns < until_ns) {
		uint64_t part = part_in_slice(usage, usage->end_ns, until_ns);

		usage->slices[slice_at(usage, usage->end_ns)].ns[spent] += part;
		usage->end_ns += part;
	}
}

static void explain_gap(struct usage *usage, const struct busy_spell *next, uint64_t waited_ns)
{
	uint64_t until_ns = next->start_ns, idle_since_ns = usage->end_ns;
	bool is_long = until_ns - idle_since_ns > LONG_GAP;

	if (next->returned_ns + LAUNCH_LATENCY <= idle_since_ns) {
		/* If it is long, it was behind an event, a host function or another process. */
		spend_until(usage, is_long ? SPENT_SYNCING : SPENT_QUEUED, until_ns);
		return;
	}
	spend_until(usage, SPENT_STAGING, LEAST(usage->staged_until_ns, until_ns));
	if (next->staged_bytes)
		until_ns = LEAST(next->called_ns, until_ns);
	if (waited_ns || next->is_readback)
		spend_until(usage, SPENT_SYNCING,
			    LEAST(usage->end_ns + waited_ns + RESTART, until_ns));
	spend_until(usage, is_long ? SPENT_ELSEWHERE : SPENT_LAUNCHING, until_ns);
	spend_until(usage, SPENT_STAGING, next->start_ns);
}

/* Which moments of a slice were idle is no longer known, so it takes its share of them. */
static void reclaim(struct usage *usage, enum spent busy, uint64_t from_ns, uint64_t to_ns)
{
	for (uint64_t part; from_ns < to_ns; from_ns += part) {
		struct usage_slice *slice = &usage->slices[slice_at(usage, from_ns)];
		uint64_t whole = usage_busy_ns(slice) + usage_idle_ns(slice);

		part = part_in_slice(usage, from_ns, to_ns);
		for (enum spent idle = SPENT_FIRST_IDLE; idle < SPENTS; idle++) {
			uint64_t taken = (unsigned __int128)slice->ns[idle] * part / whole;

			slice->ns[idle] -= taken;
			slice->ns[busy] += taken;
		}
	}
}

static void fold(struct usage *usage, const struct busy_spell *spell)
{
	enum spent busy = spell->staged_bytes ? SPENT_COPYING_PAGEABLE : SPENT_WORKING;
	uint64_t start_ns = MOST(spell->start_ns, usage->start_ns);
	uint64_t waited_ns = usage->kept_caller_ns + spell->waited_ns -
			     LEAST(usage->waited_ns, spell->waited_ns);
	struct usage_slice *slice;

	usage->waited_ns = MOST(usage->waited_ns, spell->waited_ns);
	usage->kept_caller_ns = spell->kept_caller_ns;
	make_room_until(usage, MOST(spell->end_ns, start_ns));
	/* From the latest start to the end so far, the device is known to be busy. */
	reclaim(usage, busy, start_ns, LEAST(spell->end_ns, usage->latest_start_ns));
	usage->latest_start_ns = MOST(usage->latest_start_ns, start_ns);
	if (start_ns > usage->end_ns)
		explain_gap(usage, spell, waited_ns);
	spend_until(usage, busy, spell->end_ns);
	if (spell->staged_bytes)
		usage->staged_until_ns = spell->returned_ns;
	slice = &usage->slices[slice_at(usage, start_ns)];
	slice->operations++;
	slice->kernels += spell->is_kernel;
	slice->kernel_ns += spell->is_kernel ? spell->end_ns - spell->start_ns : 0;
	slice->debuts += spell->is_debut;
	slice->waits += waited_ns != 0;
	slice->pageable_bytes += spell->staged_bytes;
}

static int by_start(const void *a, const void *b)
{
	return ORDER(((const struct busy_spell *)a)->start_ns,
		     ((const struct busy_spell *)b)->start_ns);
}

static void fold_oldest(struct usage *usage, size_t count)
{
	struct busy_spell *spells = usage->waiting.items;

	qsort(spells, usage->waiting.count, sizeof(*spells), by_start);
	if (!usage->slice_ns) {
		usage->slice_ns = FIRST_SLICE;
		usage->start_ns = usage->end_ns = spells->start_ns;
	}
	for (size_t i = 0; i < count; i++)
		fold(usage, &spells[i]);
	usage->waiting.count -= count;
	memmove(spells, spells + count, usage->waiting.count * sizeof(*spells));
}

void usage_add(struct usage *usage, const struct operation *operation, bool is_debut)
{
	const struct launch *launch = operation->launch;
	bool is_staged = operation_is_staged(operation), is_copy = operation->kind == WORK_COPY;
	uint8_t to = operation->work->to;
	struct busy_spell spell = {
		.start_ns = operation->start_ns,
		.end_ns = operation->start_ns +
			  LEAST(operation->duration_ns, UINT64_MAX - operation->start_ns),
		.called_ns = launch ? launch->start_ns : operation->start_ns,
		.waited_ns = launch ? launch->waited_ns : 0,
		.staged_bytes = is_staged ? operation->work->subject : 0,
		.is_kernel = operation->kind == WORK_KERNEL,
		.is_debut = is_debut,
		.kept_caller_ns = operation->kept_caller_ns,
		.is_readback = is_copy && !is_staged && !operation->work->graph &&
			       (to == MEMORY_PAGEABLE || to == MEMORY_PINNED),
	};

	spell.returned_ns = launch && launch->duration_ns ? launch->start_ns + launch->duration_ns
							  : spell.end_ns;
	*list_push(&usage->waiting) = spell;
	if (usage->waiting.count == MOST_WAITING)
		fold_oldest(usage, MOST_WAITING / 2);
}

void usage_finish(struct usage *usage)
{
	if (usage->waiting.count)
		fold_oldest(usage, usage->waiting.count);
	if (usage->slice_ns)
		usage->count = slice_at(usage, usage->end_ns) + 1;
	free(usage->waiting.items);
	usage->waiting.items = NULL;
	usage->waiting.capacity = 0;
}
