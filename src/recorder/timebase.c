#include "recorder/timebase.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "base/x86_64.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define FIRST_BASELINE (200 * MICROSECOND)
#define SAMPLE_TRIES 5
/* An error is made up over about this long, at no more than this share of the rate. */
#define STEERING_TIME SECOND
#define STEERING_SHARE 1000
/* No time server moves a clock so far between two readings. A suspend does. */
#define LEAST_JUMP SECOND

/* The kernel takes the counter off this list once it finds that the cores disagree. */
static bool ticks_are_sound(void)
{
	FILE *file = fopen(CLOCK_SOURCES, "re");
	char sources[256];
	bool listed;

	if (!file)
		return cpu_ticks_are_steady();
	listed = fgets(sources, sizeof(sources), file) &&
		 (starts_with(sources, "tsc ") ||
		  (strstr(sources, " tsc ") && cpu_ticks_are_steady()));
	fclose(file);
	return listed;
}

/* Both clocks at one moment: the tightest of a few tries, since any one may be interrupted. */
static struct timebase_reading sample(void)
{
	struct timebase_reading reading = {0};
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = cpu_ticks_fenced();
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		uint64_t spread = cpu_ticks_fenced() - before;

		if (i == 0 || spread < tightest) {
			tightest = spread;
			reading = (struct timebase_reading){before + spread / 2, now};
		}
	}
	return reading;
}

static int64_t slope_between(struct timebase_reading from, struct timebase_reading to)
{
	return (int64_t)(((__int128)(to.ns - from.ns) << TIMEBASE_FRACTION_BITS) /
			 (to.ticks - from.ticks));
}

/*
 * The mean rate alone would let errors add up: a time server changes the pace of CLOCK_MONOTONIC
 * by some millionths, which in a week are seconds. So each line also leans towards that clock.
 */
void timebase_adjust(struct timebase *timebase, struct timebase_reading now)
{
	struct timebase_line next = {.ticks = now.ticks};
	int64_t passed_ns = now.ns - timebase->latest.ns, jump_ns, behind_ns, span_ns;

	if (now.ticks <= timebase->current.ticks)
		return;
	if (!timebase->current.slope)
		timebase->current.slope = slope_between(timebase->origin, now);
	next.ns = timebase_convert(timebase, now.ticks);
	jump_ns = (int64_t)(next.ns - timebase->current.ns) - passed_ns;
	if (llabs(jump_ns) > LEAST_JUMP + passed_ns / 100) {
		timebase->lead_ns += jump_ns;
		timebase->origin.ns -= jump_ns;
	}
	behind_ns = now.ns - timebase->first_ns + timebase->lead_ns - (int64_t)next.ns;
	/* After a long gap there may be another, in which a sharp lean would overshoot. */
	span_ns = MOST(passed_ns, STEERING_TIME);
	behind_ns = MOST(LEAST(behind_ns, span_ns / STEERING_SHARE), -span_ns / STEERING_SHARE);
	next.slope = slope_between(timebase->origin, now);
	next.slope += (int64_t)((__int128)next.slope * behind_ns / span_ns);
	timebase->latest = now;
	timebase->previous = timebase->current;
	timebase->current = next;
}

void timebase_calibrate(struct timebase *timebase)
{
	if (timebase->use_ticks)
		timebase_adjust(timebase, sample());
}

int timebase_init(struct timebase *timebase, struct error *err)
{
	const char *wanted = getenv("CULENS_CLOCK");

	*timebase = (struct timebase){.use_ticks = ticks_are_sound()};
	if (wanted && !strcasecmp(wanted, "monotonic"))
		timebase->use_ticks = false;
	else if (wanted && *wanted && strcasecmp(wanted, "auto") != 0)
		return error_explain(err, EINVAL, "CULENS_CLOCK is '%s': use auto or monotonic",
				     wanted);

	if (!timebase->use_ticks) {
		timebase->first_ns = clock_ns(CLOCK_MONOTONIC);
		timebase->current = timebase->previous = (struct timebase_line){
			timebase->first_ns, 0, 1LL << TIMEBASE_FRACTION_BITS};
		return 0;
	}
	timebase->origin = timebase->latest = sample();
	timebase->first_ns = timebase->origin.ns;
	timebase->current.ticks = timebase->origin.ticks;
	clock_sleep(FIRST_BASELINE);
	timebase_calibrate(timebase);
	return 0;
}

uint64_t timebase_now(const struct timebase *timebase)
{
	return timebase_convert(timebase, timebase->use_ticks
						  ? cpu_ticks_fenced()
						  : (uint64_t)clock_ns(CLOCK_MONOTONIC));
}
