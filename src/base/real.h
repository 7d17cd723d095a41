#ifndef CULENS_BASE_REAL_H
#define CULENS_BASE_REAL_H

#include <stdint.h>

/* In place of a cast, which is undefined out of range. A recording's numbers may be any at all. */
static inline uint64_t real_to_whole(double value)
{
	return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}

#endif
