/*
 * Gives native frames their functions and lines while the binaries are still there. Reading debug
 * information can take seconds, so it has a thread of its own, and the rings are drained meanwhile.
 */
#ifndef CULENS_RECORDER_NAMER_H
#define CULENS_RECORDER_NAMER_H

#include "format/record.h"

struct namer;

struct namer *namer_create(void);

/* Takes any definition. An object's file is opened at once. Signals must be blocked. */
void namer_see(struct namer *namer, const struct record *record);

/*
 * Waits up to `patience_ns` for all to be done, and sends the PLACE records that are ready.
 * Returns whether more are to come.
 */
bool namer_send(struct namer *namer, struct event_sink sink, uint64_t now_ns, int64_t patience_ns);

void namer_destroy(struct namer *namer);

#endif
