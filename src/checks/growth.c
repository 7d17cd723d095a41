/* growth: what a site holds, or resident memory, keeps rising, however the process ends. */
#include <math.h>

#include "base/real.h"
#include "checks/cycle.h"
#include "checks/rules.h"

/* Resident memory moves in steps and is sampled, so it takes a large and lasting rise. */
#define LEAST_RISE (16 * MIB)
#define SHORTEST_RISE SECOND
#define FEWEST_LAUNCHES 20
#define FEWEST_CALLS 100
#define LATE_SHARE 0.1
#define LONGEST_START_UP (30 * SECOND)
/* Julia compiles for minutes, and keeps what it compiles. */
#define LONGEST_COMPILATION (600 * SECOND)
#define COMPILERS_PACE (4.0 * MIB / SECOND)
#define NEW_CODE_SHARE 0.02
#define SMALL_SHARE 0.15
/* What a tensor or a handle can keep alive on the host: a graph of operations, a module's code. */
#define HOST_BYTES_EACH (4.0 * MIB)

static bool rises_from(const struct history *resident, enum measure measure, double from, double to,
		       struct trend *trend)
{
	*trend = trend_between(resident, measure, from, to);
	return trend->rise.bytes >= LEAST_RISE * TREND_SHARE &&
	       trend->rise.ns >= SHORTEST_RISE * TREND_SHARE &&
	       (trend->in_bytes || trend_has_stairs(resident, trend));
}

/* After a long warm-up, the second half will do, if it rises above all that came before. */
static bool rises(const struct holdings *holdings, enum measure measure, double from, double to,
		  struct trend *trend)
{
	const struct history *resident = &holdings->resident;
	double middle = (from + to) / 2;

	return rises_from(resident, measure, from, to, trend) ||
	       (rises_from(resident, measure, middle, to, trend) &&
		history_floor(resident, measure, to, to).bytes - trend->rise.bytes >=
			(double)history_highest(resident, measure, middle).bytes);
}

static bool runs_julia(const struct holdings *holdings)
{
	const struct frame *frames[STACK_MAX_FRAMES];

	for (size_t i = 0; i < holdings->sites.count; i++)
		for (size_t left = stack_frames(holdings->sites.items[i]->actor.stack, frames,
						ARRAY_SIZE(frames));
		     left--;)
			if (frames[left]->object && strstr(frames[left]->object->path, "/libjulia"))
				return true;
	return false;
}

/* Of logs that the program turned on. One that the environment did goes to a file. */
static double logged_bytes(const struct verbose_logs *logs)
{
	double bytes = 0;

	for (size_t i = 0; i < logs->list.count; i++)
		if (logs->list.items[i]->stack)
			bytes += (double)logs->list.items[i]->volume.latest.bytes;
	return bytes;
}

/* With no launches to go by, imports and compilers look much like a loop. */
static bool may_be_start_up(const struct survey *survey, const struct trend *trend)
{
	const struct holdings *holdings = survey->holdings;
	double level =
		history_floor(&holdings->resident, trend->measure, trend->to, trend->to).bytes;

	/* A large log is a likelier cause than either, and any log than the compiler. */
	if (logged_bytes(survey->logs) * 2 >= trend->rise.bytes)
		return false;
	if (trend->rise.ns < LONGEST_COMPILATION && !survey->logs->list.count &&
	    trend->rise.bytes < COMPILERS_PACE * trend->rise.ns && runs_julia(holdings))
		return true;
	/* They keep touching new code, and they end before they have added much. */
	return trend->rise.ns < LONGEST_START_UP &&
	       (trend->rise.count > NEW_CODE_SHARE * trend->rise.bytes ||
		trend->rise.bytes < SMALL_SHARE * level);
}

/*
 * By the clock a pause looks like a level. But by calls a long rest at the end is hardly seen, so
 * some of the rise must come after `late`.
 */
static bool rises_with_calls(const struct holdings *holdings, double late, struct trend *trend)
{
	double from = (double)holdings->launches.last.by[BY_CALLS];
	double to = (double)holdings->now.by[BY_CALLS] - 1;
	struct height last = history_floor(&holdings->resident, BY_CALLS, to, to);
	struct height earlier = history_floor(&holdings->resident, BY_TIME, late, last.ns);

	return to - from >= FEWEST_CALLS && rises(holdings, BY_CALLS, from, to, trend) &&
	       last.ns > late && last.bytes - earlier.bytes >= LATE_SHARE * trend->rise.bytes;
}

/*
 * While it launches kernels; or in the time after that, if that is most of its life and it is not
 * still starting up.
 */
static bool resident_rises(const struct survey *survey, struct trend *trend)
{
	const struct holdings *holdings = survey->holdings;
	const struct beat *launches = &holdings->launches, *samples = &holdings->resident.beat;
	double from = (double)MOST(MOST(launches->last.by[BY_TIME], holdings->first_call_ns),
				   samples->first.by[BY_TIME]);
	double span = (double)holdings->now.by[BY_TIME] - from;
	double end = from + span - LEAST(span / 5, LONGEST_EXIT);

	if (launches->count >= FEWEST_LAUNCHES &&
	    rises(holdings, BY_LAUNCHES, (double)launches->first.by[BY_LAUNCHES],
		  (double)launches->last.by[BY_LAUNCHES] - 1, trend))
		return true;
	return span > (double)beat_span(launches, BY_TIME) &&
	       (rises(holdings, BY_TIME, from, end, trend) ||
		rises_with_calls(holdings, from + span * TREND_SHARE, trend)) &&
	       !may_be_start_up(survey, trend);
}

/* The finding that accounts for most of such a rise, if together they account for half. */
static struct finding *explanation(const struct findings *findings, double per_second)
{
	struct finding *best = NULL;
	double most = 0, all = 0;

	for (size_t i = 0; i < findings->list.count; i++) {
		struct finding *finding = findings->list.items[i];
		double share = finding->rate.per_second;

		if (finding->device != DEVICE_HOST && finding->amount.bytes)
			share *= (double)finding->amount.count / (double)finding->amount.bytes;
		if (finding->device != DEVICE_HOST)
			share *= HOST_BYTES_EACH;
		all += share;
		if (share > most) {
			most = share;
			best = finding;
		}
	}
	return all * 2 >= per_second ? best : NULL;
}

/* The heap site that holds half of such a rise, though in steps too few or uneven to stand out. */
static const struct judged *holder_of(const struct survey *survey, const struct trend *trend)
{
	const struct judged *best = NULL;
	double most = trend->rise.bytes / 2;

	for (size_t i = 0; i < survey->sites.count; i++) {
		const struct site *site = survey->sites.items[i].site;
		double rise = (double)site_held(site).bytes;

		if (!site_is_of_heap(site) || rise <= most ||
		    (double)site->history.beat.last.by[trend->measure] <
			    trend->from + (trend->to - trend->from) / 3)
			continue;
		rise -= history_floor(&site->history, trend->measure, trend->from, INFINITY).bytes;
		if (rise > most && site->history.latest.bytes && site->actor.stack) {
			most = rise;
			best = &survey->sites.items[i];
		}
	}
	return best;
}

static void check_resident(const struct survey *survey, struct findings *findings)
{
	const struct holdings *holdings = survey->holdings;
	const struct account *host;
	const struct judged *holder;
	struct finding finding = {RULE_GROWTH,	 SEVERITY_WARNING, {"resident memory", NULL},
				  KIND_RESIDENT, DEVICE_HOST,	   .key = KIND_RESIDENT};
	struct finding *cause;
	struct trend trend;
	double whole;

	if (!holdings->resident.beat.count || !resident_rises(survey, &trend))
		return;
	/* The host's account is the last. */
	host = holdings->accounts.items[holdings->accounts.count - 1];
	whole = trend.rise.bytes / TREND_SHARE;
	finding.amount = (struct amount){1, real_to_whole(whole)};
	finding.rate = (struct rate){
		.per_second = trend.rise.bytes * SECOND / trend.rise.ns,
		.iterations = cycle_during(holdings, &trend, NULL).iterations,
		.has_room = true,
		.room = host->sample.available,
		.cgroup_limit = account_cgroup_limit(host),
	};
	finding.rate.per_iteration = whole / (double)MOST(finding.rate.iterations, 1);
	cause = explanation(findings, finding.rate.per_second);
	holder = cause ? NULL : holder_of(survey, &trend);
	if (holder) {
		struct rate rate = finding.rate;

		finding = finding_of_site(holder, RULE_GROWTH, site_held(holder->site));
		finding.rate = rate;
	}
	if (!cause)
		findings_add(findings, &finding, true);
	else if (cause->device != DEVICE_HOST)
		cause->resident = finding.rate;
}

void growth_check(const struct survey *survey, struct findings *findings)
{
	for (size_t i = 0; i < survey->sites.count; i++) {
		const struct judged *judged = &survey->sites.items[i];
		struct finding finding;

		if (judged->verdict != VERDICT_GROWTH)
			continue;
		finding = finding_of_site(judged, RULE_GROWTH, site_held(judged->site));
		findings_add(findings, &finding, true);
	}
	/* The heap's sites might explain it. */
	if (!(survey->skips_heap && survey->holdings->has_heap))
		check_resident(survey, findings);
}

static void describe_resident(struct finding *finding)
{
	text_add(&finding->message, "resident memory (RSS) keeps growing, by ");
	text_rough_size(&finding->message, (double)finding->amount.bytes);
	text_add(&finding->message, " so far");
	describe_rate(finding);
	text_add(&finding->message, "; no tracked site explains it");
	if (!finding->holdings->has_heap)
		text_add(&finding->message, ", and --host would track the heap");
	text_add(
		&finding->advice,
		finding->holdings->has_heap
			? "see who holds the heap with `culens memory`; for Python's small objects, run with PYTHONMALLOC=malloc"
			: "run it with `culens run --host` to find the line");
}

void growth_describe(struct finding *finding)
{
	if (finding->kind == KIND_RESIDENT) {
		describe_resident(finding);
		return;
	}
	text_add(&finding->message, "keeps growing, to ");
	describe_amount(&finding->message, finding->kind, finding->amount);
	if (finding->pool)
		text_format(&finding->message, " in %s's pool", finding->pool->name);
	describe_rate(finding);
	if (finding->made_with)
		describe_library_leak(finding);
	else if (finding->pool)
		text_format(&finding->advice,
			    "this line only made the pool grow; %s shows who holds each piece",
			    finding->pool->setting);
	else if (finding->in_log)
		text_add(
			&finding->advice,
			"a log's callback keeps these; bound its queue, and empty it on each wake-up");
	else if (finding->kind == KIND_TENSOR)
		text_add(
			&finding->advice,
			"something keeps these tensors, as a list of losses does; keep .item(), or drop them");
	else
		text_add(&finding->advice,
			 "release each when it is done with, or put a limit on what keeps them");
}
