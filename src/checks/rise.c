#include "checks/rise.h"

#define FEWEST_STEPS 5
#define FEWEST_UNEVEN_STEPS 20
#define FEWEST_TRICKLES 8
#define FEWEST_LAUNCHES 8
#define THIN (1U << ORIGIN_SYSTEM | 1U << ORIGIN_RUNTIME | 1U << ORIGIN_INTERPRETER)
#define STATEFUL (1U << ORIGIN_FRAMEWORK | 1U << ORIGIN_DRIVER)

/* The steps that a rise must have. */
static const struct bar {
	double handles, code, heap, even_tensors;
} bars[] = {
	[VOICE_OWN] = {FEWEST_STEPS, FEWEST_STEPS, 8, FEWEST_STEPS},
	/* Numba keeps up to 10 blocks before it frees them. */
	[VOICE_BINDING] = {16, 100, 32, 8},
	/* An autotuner loads a module for each configuration. */
	[VOICE_LIBRARY] = {32, 100, 32, 8},
};

static bool passes_through(const struct path *path, size_t end, const char *function,
			   const char *file)
{
	for (size_t i = 0; i < end; i++) {
		const struct place *place = &path->steps.items[i].place;

		if ((function && place->function && strstr(place->function, function)) ||
		    (file && place->file && strstr(place->file, file)))
			return true;
	}
	return false;
}

enum voice site_voice(const struct site *site, const struct path *path)
{
	const struct step *lead = path_lead(path);
	uint32_t inner = path->inner;

	if (lead->place.origin > ORIGIN_PACKAGE)
		inner |= 1U << lead->place.origin;
	if (site_is_of_heap(site))
		return !step_is_managed(lead) && !(inner & ~(1U << ORIGIN_SYSTEM)) ? VOICE_OWN
										   : VOICE_LIBRARY;
	if (inner & STATEFUL || site_is_of_tensors(site) ||
	    (api_kinds[site->kind].flags & KIND_IS_CODE && inner & 1U << ORIGIN_RUNTIME &&
	     !passes_through(path, path->lead, "cudaLibraryLoad", NULL)))
		return VOICE_LIBRARY;
	return inner & ~THIN ? VOICE_BINDING : VOICE_OWN;
}

static double bar_for(const struct site *site, const struct rise *rise)
{
	const struct bar *bar = &bars[rise->voice];

	if (site_is_of_heap(site))
		return bar->heap;
	if (site_is_of_tensors(site) && rise->trend.even && rise->trend.in_count)
		return bar->even_tensors;
	return api_kinds[site->kind].flags & KIND_IS_CODE ? bar->code : bar->handles;
}

/* It releases most of what it acquires, so it is no cache, and now and then one stays. */
static bool trickles(const struct site *site, const struct trend *trend)
{
	return site->history.beat.count >= 4 * site->top.count &&
	       trend->rise.count >= FEWEST_TRICKLES && trend->halves[0] >= 2 &&
	       trend->halves[1] >= MOST(2, trend->halves[0] / 3) && !site_is_in_use(site);
}

/* As many blocks as there are threads, which were all there at once. */
static bool is_one_for_each_thread(const struct site *site)
{
	uint64_t count = site->history.beat.count;

	return __builtin_popcountll(site->threads) * 4UL >= count * 3 &&
	       site->thread_ends * 2UL < count;
}

static bool rises_from(const struct site *site, enum measure measure, double from, double to,
		       struct rise *rise)
{
	const struct history *history = &site->history;
	struct amount earlier = history_highest(history, measure, from);
	struct trend *trend = &rise->trend;
	bool trickling;

	rise->trend = trend_between(history, measure, from, to);
	trickling = rise->voice == VOICE_OWN && from == (double)history->beat.first.by[measure] &&
		    trickles(site, trend);
	trend->in_count |= trickling;
	rise->steps = trend->in_count ? trend->rise.count / TREND_SHARE + 1.5 : 0;
	/* One block that is replaced by ever larger ones. */
	if (trend->in_bytes && trend->rise.count < 2 &&
	    trend->rise.bytes * 4 >= (double)site->top.bytes)
		rise->steps = (double)history->beat.count * 2;
	/* A few chance arrivals can look steady. A cache's are also used again. */
	if (trend->in_count && !trend->even && !trickling &&
	    (trend->rise.count < FEWEST_UNEVEN_STEPS || site_is_in_use(site)))
		return false;
	/* A rise that starts late must also outgrow all before it, or it is a saw's last tooth. */
	return rise->steps >= bar_for(site, rise) &&
	       (site->top.bytes ? trend->rise.bytes >= 1.2 * (double)earlier.bytes
				: trend->rise.count >= 1.2 * (double)earlier.count);
}

static bool rises_by(const struct holdings *holdings, const struct site *site, enum measure measure,
		     struct rise *rise)
{
	static const double starts[] = {0, 0.5, 0.75};
	const struct beat *beat = &site->history.beat;
	double first = (double)beat->first.by[measure], last = (double)beat->last.by[measure];

	/* What a program does in its next context says nothing of this one. */
	rise->end = &site->abandoned_at;
	if (site->abandoned.count > site->live.count &&
	    rises_from(site, measure, first, (double)site->last_before_that.by[measure], rise))
		return true;
	rise->end = &holdings->now;
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (rises_from(site, measure, first + starts[i] * (last - first), last, rise))
			return true;
	return false;
}

bool site_may_rise(const struct site *site)
{
	return site->actor.stack && site->history.beat.count >= FEWEST_STEPS &&
	       site_held_any_before(site) && !is_one_for_each_thread(site);
}

/* Julia keeps all that it compiles, and compiles whenever the program reaches new code. */
static bool is_julias_compiler(const struct path *path)
{
	return path_passes_object(path, path->steps.count, "/julia/libLLVM") ||
	       path_passes_object(path, path->steps.count, "/libjulia-codegen");
}

bool site_rises(const struct holdings *holdings, const struct site *site, const struct path *path,
		struct rise *rise)
{
	const struct beat *beat = &site->history.beat;
	bool of_heap = site_is_of_heap(site);

	if (of_heap && is_julias_compiler(path))
		return false;
	rise->voice = site_voice(site, path);
	if (beat_span(beat, BY_LAUNCHES) >= FEWEST_LAUNCHES &&
	    rises_by(holdings, site, BY_LAUNCHES, rise))
		return true;
	/* What a library acquires with no work in between is its start-up, if work then follows. */
	if (rise->voice == VOICE_LIBRARY)
		return holdings->now.by[BY_LAUNCHES] == beat->first.by[BY_LAUNCHES] &&
		       (of_heap || site_is_of_tensors(site)) &&
		       !passes_through(path, path->steps.count, NULL, "<frozen importlib") &&
		       rises_by(holdings, site, of_heap ? BY_TIME : BY_CALLS, rise);
	return rises_by(holdings, site, of_heap ? BY_EVENTS : BY_CALLS, rise);
}
