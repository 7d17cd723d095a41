/* Turns one ring into events. */
#ifndef CULENS_RECORDER_TAP_H
#define CULENS_RECORDER_TAP_H

#include "format/ring.h"
#include "recorder/outlet.h"

struct tap;

/* Takes over the mapping. `size` is that of its data. */
struct tap *tap_create(struct ring *ring, uint32_t size, uint32_t image);

/* Sends the records that are ready. Returns their size. */
uint64_t tap_drain(struct tap *tap, struct outlet *outlet);

/*
 * Drains, and then sends what the records do not tell: counts, drops, and calls that have been
 * open for a while, or at all if this is the last look. `now_ns` must have been read before the
 * call. Returns the time up to which this ring has nothing more to send.
 */
uint64_t tap_survey(struct tap *tap, struct outlet *outlet, uint64_t now_ns, bool last);

/* Whether it has held something that no agent writes. */
bool tap_is_damaged(const struct tap *tap);

/* The counts that a program keeps only rise, and no call is over in a nanosecond. */
static inline bool count_is_plausible(uint64_t count, uint64_t earlier, uint64_t now_ns)
{
	return count >= earlier && count <= now_ns + SECOND;
}

void tap_destroy(struct tap *tap);

#endif
