/* One --inject, as the agents find it in the channel. */
#ifndef CULENS_FORMAT_INJECTION_H
#define CULENS_FORMAT_INJECTION_H

#include <stdbool.h>
#include <stdint.h>

#include "api/generated/functions.h"

#define MAX_INJECTIONS 16
#define INJECTION_LIBRARIES 16

struct injection {
	/* Each process counts its calls of all the functions together, from 1. */
	uint64_t first, last, step;
	int32_t results[INJECTION_LIBRARIES]; /* By library; not 0 where it has a function. */
	uint8_t functions[(API_FUNCTION_COUNT + 7) / 8];
};

/* Of all processes. */
struct injection_tally {
	_Atomic uint64_t matched, injected;
};

static inline void injection_add_function(struct injection *injection, uint32_t function)
{
	injection->functions[function / 8] |= 1U << function % 8;
}

static inline bool injection_has_function(const struct injection *injection, uint32_t function)
{
	return injection->functions[function / 8] >> function % 8 & 1;
}

static inline bool injection_is_due(const struct injection *injection, uint64_t call)
{
	return call >= injection->first && call <= injection->last &&
	       (call - injection->first) % injection->step == 0;
}

#endif
