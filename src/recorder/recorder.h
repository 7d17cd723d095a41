/* Runs a command under the agent, and turns what its processes do into events. */
#ifndef CULENS_RECORDER_RECORDER_H
#define CULENS_RECORDER_RECORDER_H

#include "recorder/fate.h"
#include "recorder/program.h"

struct recorder {
	char *const *command;
	const char *agent; /* An absolute path. */
	bool all_calls;
	bool live; /* Someone is watching, so marks come sooner. */
	struct event_sink sink;
	/* Called with the sink's context ten times a second: time to write things out. */
	void (*flush)(void *context);

	struct inheritance inheritance;
	sigset_t signals;
	struct outcome outcome;
	bool exec_failed;
};

/* From here on culens takes no signal by itself, not even SIGXFSZ or SIGPIPE. */
void recorder_prepare(struct recorder *recorder);

/* Returns once the command has ended, with the outcome set; or fails if it could not start. */
int recorder_run(struct recorder *recorder, struct error *err);

/* Ends culens by the signal that ended the command, or returns the command's status. */
int recorder_end_as_command(const struct recorder *recorder);

#endif
