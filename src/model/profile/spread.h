/* How some durations are spread, in bounded memory. A zeroed struct is empty. */
#ifndef CULENS_MODEL_PROFILE_SPREAD_H
#define CULENS_MODEL_PROFILE_SPREAD_H

#include <stdint.h>

#define SPREAD_STEP_BITS 6
#define SPREAD_OCTAVES (64 - SPREAD_STEP_BITS + 1)

struct spread {
	uint64_t count, total, least, most;
	uint64_t *octaves[SPREAD_OCTAVES]; /* Each has its counts once it has any. */
};

void spread_add(struct spread *spread, uint64_t ns);

/* The least that this share of them does not exceed, to within 1 part in 128. */
uint64_t spread_quantile(const struct spread *spread, double share);
void spread_free(struct spread *spread);

#endif
