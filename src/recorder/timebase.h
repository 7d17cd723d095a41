/* The agents' clock, and its conversion to nanoseconds since the recording began. */
#ifndef CULENS_RECORDER_TIMEBASE_H
#define CULENS_RECORDER_TIMEBASE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define TIMEBASE_FRACTION_BITS 32

struct timebase {
	bool use_ticks;
	int64_t first_ns;
	/* The clocks as read together: where the rate is measured from, and last of all. */
	struct timebase_reading {
		uint64_t ticks;
		int64_t ns;
	} origin, latest;
	int64_t lead_ns; /* Ticks that passed while CLOCK_MONOTONIC stood still. */
	/* Each calibration starts a line where the last one had got to, so time never jumps. */
	struct timebase_line {
		uint64_t ticks, ns;
		int64_t slope;
	} current, previous;
};

int timebase_init(struct timebase *timebase, struct error *err);
void timebase_calibrate(struct timebase *timebase);

/* What timebase_calibrate does with the clocks that it has read. */
void timebase_adjust(struct timebase *timebase, struct timebase_reading now);
uint64_t timebase_now(const struct timebase *timebase);

static inline uint64_t timebase_convert(const struct timebase *timebase, uint64_t ticks)
{
	const struct timebase_line *line =
		ticks >= timebase->current.ticks ? &timebase->current : &timebase->previous;
	int64_t ns = (int64_t)(line->ns +
			       (uint64_t)((__int128)(int64_t)(ticks - line->ticks) * line->slope >>
					  TIMEBASE_FRACTION_BITS));

	return MOST(ns, 0);
}

#endif
