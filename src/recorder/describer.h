/*
 * Turns device code into LAYOUT records, so that no code is in a recording: the kernels that are
 * over their limit in code that may not compile, and the types of those that are launched.
 */
#ifndef CULENS_RECORDER_DESCRIBER_H
#define CULENS_RECORDER_DESCRIBER_H

#include "format/pieces.h"

struct describer;

struct describer *describer_create(void);

/* Takes an OBJECT, CODE, LOADED or KERNEL record. `pieces` is its ring's. Signals must be blocked.
 */
void describer_see(struct describer *describer, uint32_t image, const struct record *record,
		   struct pieces *pieces);

/* As errands_send. Every ring must just have been drained. */
bool describer_send(struct describer *describer, struct event_sink sink, uint64_t now_ns,
		    int64_t patience_ns);

/* After the image's last record. */
void describer_forget(struct describer *describer, uint32_t image);
void describer_destroy(struct describer *describer);

#endif
