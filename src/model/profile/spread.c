#include "model/profile/spread.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"

#define STEPS (1U << SPREAD_STEP_BITS)

/* Octave 0 is 0 to 63 and octave 1 is 64 to 127, exactly. Each later one has steps twice as wide.
 */
static int shift_of(int octave)
{
	return MOST(octave - 1, 0);
}

void spread_add(struct spread *spread, uint64_t ns)
{
	int octave = ns < STEPS ? 0 : 64 - __builtin_clzll(ns) - SPREAD_STEP_BITS;

	if (unlikely(!spread->octaves[octave]))
		spread->octaves[octave] = memory_zeroed(STEPS, sizeof(uint64_t));
	spread->octaves[octave][ns >> shift_of(octave) & (STEPS - 1)]++;
	spread->least = spread->count++ ? LEAST(spread->least, ns) : ns;
	spread->most = MOST(spread->most, ns);
	spread->total += ns;
}

uint64_t spread_quantile(const struct spread *spread, double share)
{
	uint64_t seen = 0;

	for (int octave = 0; octave < SPREAD_OCTAVES; octave++) {
		for (uint64_t step = 0; spread->octaves[octave] && step < STEPS; step++) {
			uint64_t floor = ((octave ? STEPS : 0) + step) << shift_of(octave);
			uint64_t middle = floor + (1ULL << shift_of(octave)) / 2;

			seen += spread->octaves[octave][step];
			if (seen && (double)seen >= share * (double)spread->count)
				return MOST(spread->least, LEAST(middle, spread->most));
		}
	}
	return spread->most;
}

void spread_free(struct spread *spread)
{
	for (int octave = 0; octave < SPREAD_OCTAVES; octave++)
		free(spread->octaves[octave]);
}
