/*
 * How far each stream is known to have got, from the waits that succeeded. It errs only one way:
 * work that has finished may not be known to have. A zeroed struct knows of none.
 */
#ifndef CULENS_MODEL_INCIDENTS_PROGRESS_H
#define CULENS_MODEL_INCIDENTS_PROGRESS_H

#include "model/deed.h"

/* The work that was on a stream by that time. */
struct stream_point {
	uint64_t context, stream, ns;
};

struct progress {
	struct map streams;  /* By identity; and by context too, for a default stream. */
	struct map events;   /* Where each was recorded. */
	struct map contexts; /* By handle. */
};

/* Takes any deed that no capture took. */
void progress_apply(struct progress *progress, const struct deed *deed, uint64_t context);

/* One that has been created. A blocking one waits for the legacy stream, as that waits for it. */
void progress_add_stream(struct progress *progress, uint64_t handle, bool is_blocking);

void progress_finish(struct progress *progress, struct stream_point point);
void progress_finish_context(struct progress *progress, uint64_t context, uint64_t ns);
bool progress_has_finished(const struct progress *progress, struct stream_point point);
void progress_free(struct progress *progress);

#endif
