/* Gives native frames their functions and lines while the binaries are still there. */
#ifndef CULENS_RECORDER_NAMER_H
#define CULENS_RECORDER_NAMER_H

#include "format/record.h"

struct namer;

struct namer *namer_create(void);

/* Takes any definition. An object's file is opened at once, and again by its path if it has
 * been closed to make room. Signals must be blocked. */
void namer_see(struct namer *namer, const struct record *record);

/* As errands_send, of PLACE records. */
bool namer_send(struct namer *namer, struct event_sink sink, uint64_t now_ns, int64_t patience_ns);

void namer_destroy(struct namer *namer);

#endif
