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
	trend.rise = (struct height){last.count - first.count, last.bytes - first.bytes,
				     last.ns - first.ns};
	trend.in_count = is_steady(counts, trend.rise.count);
	trend.in_bytes = is_steady(bytes, trend.rise.bytes);
	spread = spread_of(counts);
	trend.even = spread.most - spread.least <= 0.1 * spread.middle + 0.25;
	return trend;
}
