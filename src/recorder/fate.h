/* What the kernel will tell about a process that is not our child. */
#ifndef CULENS_RECORDER_FATE_H
#define CULENS_RECORDER_FATE_H

#include <sys/types.h>

#include "format/record.h"

struct outcome {
	enum ending ending;
	int status; /* Or the signal. */
};

enum fate {
	FATE_RUNNING,
	FATE_STOPPED,
	FATE_EXITING,
	FATE_ENDED,
};

/* A descriptor that outlives the process and can tell how it ended, or -1. */
int fate_watch(pid_t pid);

/*
 * A process has ended once all its threads have, not just the first. It then sets the outcome,
 * which may be unknown. `watch` may be -1. With no `outcome`, all that has not ended may be said to
 * run, which with a `watch` costs next to nothing.
 */
enum fate fate_of(pid_t pid, int watch, struct outcome *outcome);

#endif
