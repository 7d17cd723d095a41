#include "checks/survey.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "checks/cycle.h"
#include "checks/rise.h"

/* Calls that any program makes on its way out. */
#define FAREWELL 8
#define SMALL_POOL 32
#define SHORTEST_GROWTH (250 * MILLISECOND)
#define STEPS_IN_A_HURRY 100
#define MANY_BLOCKS 500
#define LONG_ENOUGH (10 * SECOND)
#define LEAST_OWN_HEAP_GROWTH (256 * KIB)
#define LEAST_LIBRARY_HEAP MIB
#define LARGE_CACHE (64 * MIB)
/* PyTorch's cache of pinned memory frees nothing, and fills for as long as the GPU lags. */
#define PINNED_CACHE "*CachingHostAllocator*\0"
/* These keep two events for each repetition, until they return. */
#define TIMING_LOOPS "do_bench\0benchmark_gpu\0"

struct candidate {
	size_t index; /* Among the survey's sites. */
	const struct site *site;
	struct rise rise;
	struct cycle cycle;
	const struct moment *start; /* Of the first site with its path. */
	bool managed, cached;
	bool leaks;
};

static double span_of(const struct candidate *candidate)
{
	return candidate->rise.trend.to - candidate->rise.trend.from;
}

/* How far the process went on after the site's last acquisition, up to `end`. */
static double after(const struct candidate *candidate, const struct moment *end)
{
	return (double)end->by[candidate->rise.trend.measure] - candidate->rise.trend.to;
}

/* A pool is made in one go. Then most of it is used, or the work begins. */
static bool is_a_pool(const struct site *site, const struct moment *end)
{
	const struct beat *beat = &site->history.beat;
	uint64_t launches = end->by[BY_LAUNCHES] - beat->last.by[BY_LAUNCHES];

	/* A table on the heap may be followed by any work at all. */
	if (site_is_of_heap(site) && !beat_span(beat, BY_CALLS) &&
	    end->by[BY_CALLS] > beat->last.by[BY_CALLS] + FAREWELL)
		return true;
	return !beat_span(beat, BY_LAUNCHES) &&
	       (site_is_in_use(site) ||
		(launches &&
		 (site->top.count <= MOST(SMALL_POOL, 8 * launches) || site_is_of_heap(site))));
}

static bool rose_to_the_end(const struct candidate *candidate)
{
	enum measure measure = candidate->rise.trend.measure;
	double gap = 1.25 * (double)history_longest_gap(&candidate->site->history, measure);
	const struct site *site = candidate->site;
	double span = span_of(candidate);

	if (is_a_pool(site, candidate->rise.end))
		return false;
	if (measure == BY_TIME)
		gap = MOST(gap, LONGEST_EXIT);
	return after(candidate, candidate->rise.end) <=
	       LEAST(MOST(gap, span / 8), span / 3) + (measure == BY_LAUNCHES ? 0 : FAREWELL);
}

/* It stopped because its loop did, and not because it had all that it wanted. */
static bool rose_to_its_loops_end(const struct candidate *candidate,
				  const struct holdings *holdings)
{
	const struct site *site = candidate->site;
	uint64_t events = holdings->now.by[BY_EVENTS], last = site->history.beat.last.by[BY_EVENTS];

	return candidate->rise.trend.measure == BY_LAUNCHES && candidate->cycle.companions &&
	       !candidate->cycle.goes_on && !site_is_in_use(site) &&
	       after(candidate, &holdings->now) <= span_of(candidate) &&
	       (!site->halved_at || site->halved_at - last >= (events - last) / 2);
}

/* Where the next site starts to leak, or else the end. Those that end later are judged before. */
static const struct moment *next_leak(const struct survey *survey, const struct candidate *first,
				      const struct candidate *candidate)
{
	const struct moment *next = &survey->holdings->now;

	for (; first < candidate; first++) {
		const struct moment *start = first->start;

		if (first->leaks &&
		    start->by[BY_EVENTS] > candidate->site->history.beat.last.by[BY_EVENTS] &&
		    start->by[BY_EVENTS] < next->by[BY_EVENTS])
			next = start;
	}
	return next;
}

/* One loop of the user's own, after which little came but other loops that leak. */
static bool is_a_leaking_phase(const struct candidate *candidate, const struct holdings *holdings,
			       const struct moment *healthy_until)
{
	const struct site *site = candidate->site;
	const struct beat *beat = &site->history.beat;
	enum measure measure = site_is_of_heap(site) ? BY_EVENTS : BY_CALLS;
	double span = (double)beat_span(beat, measure), last = (double)beat->last.by[measure];
	double healthy = (double)healthy_until->by[measure] - last;
	double healthy_ns = (double)healthy_until->by[BY_TIME] - (double)beat->last.by[BY_TIME];
	bool is_set_up = healthy > FAREWELL && healthy_ns > 50 * MILLISECOND &&
			 healthy_ns > 100 * (double)beat_span(beat, BY_TIME);

	/* The same work goes on without it, as it does once a cache is full. */
	if (candidate->cycle.goes_on &&
	    after(candidate, healthy_until) > span_of(candidate) / 4 + 2)
		return false;
	return candidate->rise.voice != VOICE_LIBRARY && !site_is_in_use(site) && !is_set_up &&
	       !is_a_pool(site, healthy_until) && healthy <= span + FAREWELL &&
	       (double)holdings->now.by[measure] - last <= 10 * span;
}

/* Far more than a warm-up takes, between launches, and never used again. */
static bool is_no_warm_up(const struct candidate *candidate)
{
	const struct site *site = candidate->site;

	return candidate->rise.voice == VOICE_OWN && candidate->rise.trend.measure == BY_LAUNCHES &&
	       !site_is_of_heap(site) && site_unreleased(site).count >= MANY_BLOCKS &&
	       site->reused * 10 < site->top.count;
}

/* A library's rise counts if it lasted, and on the heap if it is large. */
static bool matters(const struct candidate *candidate, const struct holdings *holdings)
{
	const struct trend *trend = &candidate->rise.trend;

	if (candidate->rise.voice != VOICE_LIBRARY)
		return true;
	if (site_is_of_heap(candidate->site) &&
	    trend->rise.bytes < LEAST_LIBRARY_HEAP * TREND_SHARE)
		return false;
	return span_of(candidate) * 5 >= (double)holdings->now.by[trend->measure] ||
	       trend->rise.ns >= LONG_ENOUGH;
}

/* A program may well take many blocks in a hurry or before its work, and then free them. */
static bool is_worth_calling_growth(const struct candidate *candidate, const struct survey *survey)
{
	const struct site *site = candidate->site;
	const struct rise *rise = &candidate->rise;

	if (site_is_of_heap(site) && rise->trend.rise.bytes < LEAST_OWN_HEAP_GROWTH * TREND_SHARE)
		return false;
	if (rise->trend.measure != BY_LAUNCHES)
		return rise->trend.rise.ns >= SHORTEST_GROWTH * TREND_SHARE &&
		       (beat_span(&site->history.beat, BY_LAUNCHES) ||
			survey->holdings->now.by[BY_LAUNCHES] ==
				site->history.beat.last.by[BY_LAUNCHES]);
	return rise->trend.rise.ns >= SHORTEST_GROWTH * TREND_SHARE || site_is_of_tensors(site) ||
	       ((rise->steps >= STEPS_IN_A_HURRY || !survey->has_torn_down) &&
		!site_is_in_use(site) && (!candidate->cached || site->top.bytes >= LARGE_CACHE));
}

/* A collector frees at exit what it happens to, and a pool nothing, so that is no leak. */
static bool can_leak(const struct candidate *candidate, const struct survey *survey)
{
	const struct site *site = candidate->site;

	return survey->is_at_rest && !candidate->cached && candidate->rise.trend.in_count &&
	       (double)site_unreleased(site).count >= candidate->rise.trend.rise.count * 0.6 &&
	       (!site->pool || site->share == SHARE_ORDERED_TENSORS) &&
	       !(candidate->managed && (site_is_of_tensors(site) || site_is_of_heap(site)));
}

static struct rate rate_of(const struct candidate *candidate, const struct holdings *holdings,
			   struct amount held)
{
	const struct history *history = &candidate->site->history;
	struct trend trend = candidate->rise.trend;
	bool is_late = trend_from_onset(history, &trend);
	struct cycle cycle =
		is_late ? cycle_during(holdings, &trend, &history->beat) : candidate->cycle;
	const struct height *rise = &trend.rise;
	const struct record_sample *sample = &candidate->site->account->sample;
	double risen = held.bytes ? rise->bytes : rise->count, steady = risen / TREND_SHARE;
	double whole = (double)(held.bytes ? held.bytes : held.count);
	/* What goes with each context does not pile up. */
	bool piles_up = held.count <= 2 * candidate->site->top.count;
	struct rate rate = {.per_second = risen * SECOND / MOST(rise->ns, 1),
			    .has_room = held.bytes && sample->used && piles_up,
			    .measured_ns = rise->ns,
			    .cgroup_limit = account_cgroup_limit(candidate->site->account),
			    .room = sample->available};

	if (cycle.companions || trend.even)
		rate.iterations = cycle.iterations;
	/* The whole is exact, unless some of it came in a warm-up, or before the trend's span. */
	if (rate.iterations)
		rate.per_iteration = (!is_late && whole < steady * 1.3 ? whole : steady) /
				     (double)rate.iterations;
	return rate;
}

static int latest_first(const void *left, const void *right)
{
	uint64_t a = ((const struct candidate *)left)->site->history.beat.last.by[BY_EVENTS];
	uint64_t b = ((const struct candidate *)right)->site->history.beat.last.by[BY_EVENTS];

	return ORDER(b, a);
}

static void give_verdicts(struct survey *survey, struct candidate *candidates, size_t count)
{
	const struct holdings *holdings = survey->holdings;

	if (count)
		qsort(candidates, count, sizeof(*candidates), latest_first);
	for (struct candidate *candidate = candidates; count--; candidate++) {
		struct judged *judged = &survey->sites.items[candidate->index];
		const struct site *site = candidate->site;
		bool kept_on;

		candidate->cycle =
			cycle_during(holdings, &candidate->rise.trend, &site->history.beat);
		kept_on = rose_to_the_end(candidate) || rose_to_its_loops_end(candidate, holdings);
		if (can_leak(candidate, survey) &&
		    (kept_on || is_no_warm_up(candidate) ||
		     is_a_leaking_phase(candidate, holdings,
					next_leak(survey, candidates, candidate)))) {
			/* A log's messages are still in their queue, and no release is missing. */
			candidate->leaks = !site->in_log;
			judged->verdict = candidate->leaks && survey->has_torn_down
						  ? VERDICT_LEAK
						  : VERDICT_GROWTH;
			judged->rate = rate_of(candidate, holdings, site_unreleased(site));
			/* The pace of a burst that is over says nothing of what is to come. */
			judged->rate.has_room &=
				survey->exited ||
				(kept_on && is_worth_calling_growth(candidate, survey));
		} else if (kept_on && is_worth_calling_growth(candidate, survey)) {
			judged->verdict = VERDICT_GROWTH;
			judged->rate = rate_of(candidate, holdings, site_held(site));
		}
	}
}

/* One line has several stacks where its loop is unrolled, or the interpreter has specialised it. */
static void share_verdicts(struct survey *survey)
{
	struct judged *end = survey->sites.items + survey->sites.count;
	struct map by_path = {0}, driver_lines = {0};
	bool tensors_rise = false;

	for (struct judged *judged = survey->sites.items; judged < end; judged++) {
		if (!judged->verdict)
			continue;
		map_put(&by_path, judged->all, judged->site->kind, judged);
		if (!site_is_of_heap(judged->site))
			map_put(&driver_lines, judged->shown, 0, judged);
		tensors_rise |= judged->site->kind == KIND_TENSOR;
	}
	for (struct judged *judged = survey->sites.items; judged < end; judged++) {
		const struct judged *twin = map_get(&by_path, judged->all, judged->site->kind);

		if (twin && !judged->verdict) {
			judged->verdict = twin->verdict;
			judged->rate.iterations = twin->rate.iterations;
			if (twin->rate.iterations)
				judged->rate.per_iteration =
					(double)(judged->site->top.bytes
							 ? site_unreleased(judged->site).bytes
							 : site_unreleased(judged->site).count) /
					(double)twin->rate.iterations;
		}
		if (judged->verdict &&
		    ((tensors_rise && judged->site->share == SHARE_POOL) ||
		     (judged->in_driver && map_get(&driver_lines, judged->shown, 0))))
			judged->verdict = VERDICT_FOLDED;
	}
	map_free(&by_path, NULL);
	map_free(&driver_lines, NULL);
}

static void charge_to_handles(struct survey *survey)
{
	struct judged *end = survey->sites.items + survey->sites.count;
	struct map by_site = {0};

	for (struct judged *judged = survey->sites.items; judged < end; judged++)
		map_put(&by_site, (uintptr_t)judged->site, 0, judged);
	for (struct judged *judged = survey->sites.items; judged < end; judged++) {
		const struct judged *owner =
			map_get(&by_site, (uintptr_t)judged->site->charged_to, 0);

		/* What keeps growing while its handles are released is a leak of its own. */
		if (owner &&
		    (owner->verdict || (!judged->verdict && site_unreleased(owner->site).count)))
			judged->verdict = VERDICT_CHARGED;
	}
	map_free(&by_site, NULL);
}

void survey_sites(struct survey *survey)
{
	const struct holdings *holdings = survey->holdings;
	LIST(struct candidate) candidates = {0};
	struct map starts = {0};
	struct path path = {0};

	/* Sites are in order of their first acquisition. */
	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];
		struct candidate candidate = {.index = survey->sites.count, .site = site};
		uint64_t all;

		if ((!site_unreleased(site).count && !site_held_any_before(site) &&
		     !site_may_rise(site)) ||
		    (survey->skips_heap && site_is_of_heap(site)))
			continue;
		path_expand_stack(&path, site->actor.stack);
		*list_push(&survey->sites) = (struct judged){
			.site = site,
			/* Which call a log's message came from says nothing of who keeps it. */
			.shown = path_hash(&path, site->in_log ? DETAIL_LEAD : DETAIL_SHOWN),
			.all = path_hash(&path, site->in_log ? DETAIL_LEAD : DETAIL_ALL),
			.in_driver = site_is_of_heap(site) &&
				     path.inner & (1U << ORIGIN_DRIVER | 1U << ORIGIN_RUNTIME |
						   1U << ORIGIN_FRAMEWORK),
		};
		all = survey->sites.items[candidate.index].all;
		if (!map_get(&starts, all, 0))
			map_put(&starts, all, 0, (void *)&site->history.beat.first);
		candidate.start = map_get(&starts, all, 0);
		if (!site_may_rise(site) || !path_lead(&path) ||
		    (site->kind == KIND_EVENT &&
		     path_passes_function(&path, path.lead, TIMING_LOOPS)))
			continue;
		candidate.cached = path_passes_function(&path, path.lead, PINNED_CACHE);
		candidate.managed = step_is_managed(path_lead(&path));
		if (site_rises(holdings, site, &path, &candidate.rise) &&
		    matters(&candidate, holdings))
			*list_push(&candidates) = candidate;
	}
	give_verdicts(survey, candidates.items, candidates.count);
	if (survey->sites.count) {
		share_verdicts(survey);
		charge_to_handles(survey);
	}
	free(candidates.items);
	map_free(&starts, NULL);
	path_free(&path);
}

struct finding finding_of_site(const struct judged *judged, enum rule rule, struct amount amount)
{
	const struct site *site = judged->site;
	uint64_t charged = rule == RULE_LEAK ? site->charged : site->charged_at_top;
	struct rate rate = judged->rate;

	if (charged && amount.count) {
		amount.bytes = charged;
		rate.per_second *= (double)charged / (double)amount.count;
		rate.per_iteration *= (double)charged / (double)amount.count;
		rate.has_room = site->account->sample.used;
	}
	return (struct finding){
		.rule = rule,
		.severity = SEVERITY_WARNING,
		.actor = site->actor,
		.kind = site_reported_kind(site),
		.device = site->account->device,
		.amount = amount,
		.rate = rate,
		.made_with = site->charged_to,
		.in_log = site->in_log,
		.pool = site_reported_pool(site),
		.key = hash_word(hash_word(judged->shown, site->kind), judged->verdict),
	};
}
