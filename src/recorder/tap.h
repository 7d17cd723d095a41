/* Turns one ring into events. */
#ifndef CULENS_RECORDER_TAP_H
#define CULENS_RECORDER_TAP_H

#include "format/ring.h"
#include "recorder/outlet.h"

struct tap;

/* Takes over the mapping. */
struct tap *tap_create(struct ring *ring, size_t mapped_size);

/* Sends the records that are ready. Returns their size. */
uint64_t tap_drain(struct tap *tap, struct outlet *outlet);

/*
 * Drains, and then sends what the records do not tell: counts, drops, and calls that have been
 * open for a while, or at all if this is the last look. `now_ns` must have been read before the
 * call. Returns the time up to which this ring has nothing more to send.
 */
uint64_t tap_survey(struct tap *tap, struct outlet *outlet, uint64_t now_ns, bool last);

void tap_destroy(struct tap *tap);

#endif
