/* `memory --watch`: follows recordings as they grow, and a folder as it gains them. */
#ifndef CULENS_CLI_WATCH_H
#define CULENS_CLI_WATCH_H

#include "cli/recordings.h"

/* Until all have ended. Returns the exit status. */
int watch_recordings(const struct parsed *parsed, const struct reading_options *options,
		     uint64_t interval_ns);

#endif
