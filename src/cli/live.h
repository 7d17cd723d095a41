/* For `run`, `trace`, `profile` and `env`: wires the recorder to the file and the log. */
#ifndef CULENS_CLI_LIVE_H
#define CULENS_CLI_LIVE_H

#include "cli/hook.h"
#include "cli/injections.h"
#include "cli/judging.h"
#include "format/writer.h"
#include "model/profile/profile.h"
#include "views/trace.h"

/* With one, there is always a recording. */
enum summary {
	SUMMARY_NONE,
	SUMMARY_OF_FINDINGS,
	SUMMARY_OF_TIME,
};

struct live_options {
	char **command;
	pid_t guest;	      /* See recorder.guest. */
	const char *output;   /* A pattern, or NULL for no recording. */
	const char *log_file; /* A pattern, or NULL for standard error. */
	const char *tmpdir;   /* Or NULL. */
	struct disk_limits disk;
	bool all_calls;
	bool host, guard, sync;
	struct injections injections;
	bool gpu_times;
	uint64_t delay_ns, duration_ns;
	enum summary summary;
	bool all_notes, json;
	struct hook_options hook;
	struct judging judging;
	struct trace_options trace;
};

#define LIVE_DEFAULTS                                                                              \
	((struct live_options){                                                                    \
		.disk = {WRITER_DEFAULT_MIN_FREE, WRITER_DEFAULT_MAX_SIZE},                        \
		.duration_ns = UINT64_MAX,                                                         \
		.hook.timeout_ns = HOOK_DEFAULT_TIMEOUT,                                           \
		.trace = {.filter = FILTER_EVERYTHING, .tail = TRACE_NO_TAIL},                     \
	})

/* clang-format off */
#define WINDOW_OPTIONS(live) \
	{"delay", 0, "TIME", set_time, &(live).delay_ns, \
	 "profile from this long after the command's start (1.5, 20ms)"}, \
	{"duration", 0, "TIME", set_time, &(live).duration_ns, "and for this long"}

#define RECORDING_OPTIONS(live) \
	{"max-size", 0, "SIZE", set_max_size, &(live).disk.max_size, MAX_SIZE_HELP}, \
	{"min-free", 0, "SIZE", set_size, &(live).disk.min_free, \
	 "stop recording with this much disk left (1%, up to 256M)"}, \
	{"tmpdir", 0, "DIR", set_path, &(live).tmpdir, "keep the private folder in DIR (/dev/shm)"}, \
	{"log-file", 0, "FILE", set_path, &(live).log_file, "write the lines to FILE"}

/* The rows that `run` and `trace` have. */
#define LIVE_OPTIONS(live) \
	RECORDING_OPTIONS(live), \
	{"level", 0, "LEVEL", set_level, &(live).trace.filter.level, \
	 "error, warning (+ driver log), info (+ all but queries), debug"}, \
	{"on-failure", 0, "CMD", set_command, &(live).hook.command, \
	 "run CMD, with JSON on stdin, when a launch, load or compilation fails"}, \
	{"hook-timeout", 0, "TIME", set_time, &(live).hook.timeout_ns, \
	 "kill CMD after this long (30 s)"}, \
	{"sync", 0, NULL, set_true, &(live).sync, \
	 "wait after each launch, so that a fault names its kernel"}, \
	{"inject", 0, "SPEC", add_injection, &(live).injections, \
	 "make calls fail: 'cuMemAlloc*:error=OUT_OF_MEMORY:when=3+'"}, \
	{"no-args", 0, NULL, set_false, &(live).trace.style.arguments, "show no arguments"}
/* clang-format on */

int live_check_window(const struct live_options *options, struct error *err);
struct time_window live_window(const struct live_options *options);

/* Returns the exit status, unless the command ended by a signal: then so does culens. */
int live_run(struct live_options *options);

#endif
