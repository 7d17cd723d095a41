#include "checks/trend.h"

#include "base/macros.h"

#define PARTS 4
/*
 * What the last and the least rise must be of the middle one, and the second half of the first. A
 * cache that fills as 1 - exp(-t/T) passes only while t is under 2T, before it levels off.
 */
#define LAST_SHARE 0.6
#define LEAST_SHARE 0.25
#define HALF_SHARE 0.5
/* Steady rises must be this much of the whole, or it is a few jumps with little between them. */
#define STEADY_SHARE 0.25
/* Five or six stairs make one gap twice another. A cache passes only while t is under 2.5T. */
#define UNEVEN_GAPS 2.3
#define LONGEST_LANDING 1.25
#define BISECTIONS 20
/* A window without a step means something only if it would have had this many. */
#define STEPS_MISSED 4

struct spread {
	double least, middle, most;
};

static struct spread spread_of(const double rises[PARTS])
{
	struct spread spread = {rises[0], 0, rises[0]};

	for (int i = 0; i < PARTS; i++) {
		spread.least = LEAST(spread.least, rises[i]);
		spread.most = MOST(spread.most, rises[i]);
		spread.middle += rises[i];
	}
	spread.middle = (spread.middle - spread.least - spread.most) / (PARTS - 2);
	return spread;
}

static bool is_steady(const double rises[PARTS], double whole)
{
	struct spread spread = spread_of(rises);

	return spread.least > 0 && spread.least >= LEAST_SHARE * spread.middle &&
	       rises[PARTS - 1] >= LAST_SHARE * spread.middle &&
	       rises[2] + rises[3] >= HALF_SHARE * (rises[0] + rises[1]) &&
	       spread.middle * PARTS >= STEADY_SHARE * whole;
}

/* Nothing comes after the last part, so what was about to be given back counts as its rise. */
static double sum_without_tooth(double rises[PARTS])
{
	double most = 0, sum = 0;

	for (int i = 0; i < PARTS - 1; i++) {
		most = MOST(most, rises[i]);
		sum += rises[i];
	}
	rises[PARTS - 1] = LEAST(rises[PARTS - 1], 2 * most);
	return sum + rises[PARTS - 1];
}

struct trend trend_between(const struct history *history, enum measure measure, double from,
			   double to)
{
	double part = (to - from) * TREND_SHARE / PARTS, counts[PARTS], bytes[PARTS];
	struct height first = history_floor(history, measure, to - PARTS * part, to), last = first;
	struct trend trend = {.measure = measure, .from = from, .to = to};
	struct spread spread;

	for (int i = 0; i < PARTS; i++) {
		struct height next =
			history_floor(history, measure, to - (PARTS - 1 - i) * part, to);

		counts[i] = next.count - last.count;
		bytes[i] = next.bytes - last.bytes;
		last = next;
	}
	trend.rise = (struct height){sum_without_tooth(counts), sum_without_tooth(bytes),
				     last.ns - first.ns};
	trend.halves[0] = counts[0] + counts[1];
	trend.halves[1] = counts[2] + counts[3];
	trend.in_count = is_steady(counts, trend.rise.count);
	trend.in_bytes = is_steady(bytes, trend.rise.bytes);
	spread = spread_of(counts);
	trend.even = spread.most - spread.least <= 0.1 * spread.middle + 0.25;
	return trend;
}

bool trend_from_onset(const struct history *history, struct trend *trend)
{
	double first = (double)history->beat.first.by[trend->measure], onset = trend->to;

	for (size_t i = history->window_count; i-- > 1;) {
		double start = (double)history->windows[i].start.by[trend->measure];
		double before = (double)history->windows[i - 1].start.by[trend->measure];
		struct trend since;

		if (start > trend->to ||
		    history_floor(history, trend->measure, before, trend->to).count <
			    history_floor(history, trend->measure, start, trend->to).count) {
			onset = LEAST(onset, start);
			continue;
		}
		if (onset == trend->to || trend->to - onset > TREND_SHARE * (trend->to - first))
			return false;
		since = trend_between(history, trend->measure, onset, trend->to);
		if (!since.even || since.rise.count * (start - before) <
					   STEPS_MISSED * TREND_SHARE * (trend->to - onset))
			return false;
		*trend = since;
		return true;
	}
	return false;
}

static double first_reached(const struct history *history, const struct trend *trend, double bytes)
{
	double low = trend->from, high = trend->to;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		*(history_floor(history, trend->measure, middle, trend->to).bytes < bytes ? &low
											  : &high) =
			middle;
	}
	return high;
}

bool trend_has_stairs(const struct history *history, const struct trend *trend)
{
	double start = trend->to - (trend->to - trend->from) * TREND_SHARE;
	double base = history_floor(history, trend->measure, start, trend->to).bytes;
	double rise = history_floor(history, trend->measure, trend->to, trend->to).bytes - base;
	double times[PARTS], shortest = trend->to, longest = 0, landing;

	/* When the middle of each quarter of the rise was reached. */
	for (int i = 0; i < PARTS; i++)
		times[i] = first_reached(history, trend, base + rise * (i + 0.5) / PARTS);
	for (int i = 1; i < PARTS; i++) {
		shortest = LEAST(shortest, times[i] - times[i - 1]);
		longest = MOST(longest, times[i] - times[i - 1]);
	}
	landing = LONGEST_LANDING * (times[PARTS - 1] - times[0]) / (PARTS - 1);
	return longest > 0 && longest <= UNEVEN_GAPS * shortest && times[0] - start <= landing &&
	       trend->to - times[PARTS - 1] <= landing;
}
