/* Runs a command under the agent, and turns what its processes do into events. */
#ifndef CULENS_RECORDER_RECORDER_H
#define CULENS_RECORDER_RECORDER_H

#include "format/injection.h"
#include "recorder/fate.h"
#include "recorder/program.h"
#include "recorder/timebase.h"

struct injections {
	uint32_t count;
	const char *specs[MAX_INJECTIONS]; /* As they were typed. */
	struct injection plans[MAX_INJECTIONS];
};

struct recorder {
	char *const *command;
	/*
	 * Or 0. Under `culens env`, the process that has started this recorder and waits for its
	 * folder. The command is then only what to call it.
	 */
	pid_t guest;
	const char *agent, *witness; /* Absolute paths. */
	const char *tmpdir;	     /* Where the private folder goes, or NULL. */
	bool all_calls, guard, sync, gpu_times, times_only;
	uint64_t timed_from_ns, timed_until_ns;
	const struct injections *injections; /* Or NULL. */
	bool live;			     /* Someone is watching, so marks come sooner. */
	bool names_frames;
	struct event_sink sink;
	/* Called with the sink's context ten times a second: time to write things out. */
	void (*flush)(void *context);
	/* Likewise, before the command starts, with the private folder that it will know of, and
	 * the CLOCK_MONOTONIC from which times count. */
	void (*open_channel)(void *context, const char *folder, int64_t began_ns);
	/*
	 * Likewise, ten times a second and when the program asks something. Returns whether an
	 * answer waits for a mark.
	 */
	bool (*hear)(void *context, const struct timebase *timebase);

	struct inheritance inheritance;
	struct outcome outcome;
	bool exec_failed;
};

/* Call it before any file is written. */
void recorder_prepare(struct recorder *recorder);

/* Returns once the command has ended, with the outcome set; or fails if it could not start. */
int recorder_run(struct recorder *recorder, struct error *err);

/* While the command ran, signals were its own. This lets them end culens again. */
void recorder_allow_interruption(const struct recorder *recorder);

/* Ends culens by the signal that ended the command, or returns the command's status. */
int recorder_end_as_command(const struct recorder *recorder);

#endif
