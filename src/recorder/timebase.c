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
static void sample(uint64_t *ticks, int64_t *ns)
{
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = cpu_ticks_fenced();
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		uint64_t spread = cpu_ticks_fenced() - before;

		if (i == 0 || spread < tightest) {
			tightest = spread;
			*ticks = before + spread / 2;
			*ns = now;
		}
	}
}

void timebase_calibrate(struct timebase *timebase)
{
	struct timebase_line next;
	int64_t ns;

	if (!timebase->use_ticks)
		return;
	sample(&next.ticks, &ns);
	if (next.ticks <= timebase->current.ticks)
		return;
	next.slope = (int64_t)(((__int128)(ns - timebase->first_ns) << TIMEBASE_FRACTION_BITS) /
			       (next.ticks - timebase->first_ticks));
	if (!timebase->current.slope)
		timebase->current.slope = next.slope;
	next.ns = timebase_convert(timebase, next.ticks);
	timebase->previous = timebase->current;
	timebase->current = next;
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
	sample(&timebase->first_ticks, &timebase->first_ns);
	timebase->current.ticks = timebase->first_ticks;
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
