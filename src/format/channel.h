/*
 * How agents reach the recorder: a private folder of files that both sides map. No descriptor is
 * kept, so a program may close them all.
 *
 * The recorder makes the control file. An agent makes a file for its process image and one for
 * each ring, under a hidden name; it renames the finished file and raises `announced`. The
 * recorder maps the file and unlinks it.
 */
#ifndef CULENS_FORMAT_CHANNEL_H
#define CULENS_FORMAT_CHANNEL_H

#include <limits.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/injection.h"
#include "format/launch.h"
#include "format/ring.h"

#define CHANNEL_VARIABLE "CULENS_CHANNEL"
/*
 * Without that, these two have each process start a recorder of its own: they name culens and the
 * folder for recordings. It writes its private folder's path and a NUL to its standard output.
 */
#define CHANNEL_ENV_PREFIX "CULENS_ENV_"
#define CHANNEL_PROGRAM_VARIABLE CHANNEL_ENV_PREFIX "PROGRAM"
#define CHANNEL_OUTPUT_VARIABLE CHANNEL_ENV_PREFIX "OUTPUT"
#define CHANNEL_SERVE_WORD "--serve-process"

#define CHANNEL_QUESTIONS "questions" /* A socket: see question.h. */
#define CHANNEL_CONTROL "control"
#define CHANNEL_IMAGE "image."
#define CHANNEL_RING "ring."

/* An agent of another build must not write to these files. Raise the first term on any change. */
#define CHANNEL_LAYOUT                                                                             \
	(9ULL << 56 ^ (uint64_t)api_builtin.text_size << 32 ^                                      \
	 (uint64_t)api_builtin.member_count << 16 ^ sizeof(struct ring))

struct channel_control {
	uint64_t layout;
	bool all_calls; /* Record queries too. */
	bool guard;	/* Keep algorithm searches from their outputs. */
	bool sync;	/* Wait for each launch. */
	bool use_ticks; /* Else times are CLOCK_MONOTONIC. */
	bool gpu_times;
	bool times_only;		       /* Leave out tensors, and calls that take no time. */
	int64_t timed_from_ns, timed_until_ns; /* By CLOCK_MONOTONIC. */
	_Atomic bool closed;		       /* Nobody reads any more. */
	_Atomic uint32_t images;
	_Atomic uint32_t announced;
	_Atomic uint32_t asked;	   /* Raised once a question has been sent. */
	_Atomic uint32_t doorbell; /* A futex that the recorder sleeps on. */
	_Atomic uint32_t lost_images;
	_Atomic int32_t lost_errno;
	uint32_t injection_count;
	struct injection injections[MAX_INJECTIONS];
	struct injection_tally injection_tallies[MAX_INJECTIONS];
};

/* The agent's mapping holds a flock on this file, so the lock is free once the image is gone. */
struct channel_image {
	uint32_t number;
	int32_t pid, parent;
	uint64_t pid_namespace;
	uint64_t start;
	_Atomic uint64_t dropped; /* By threads that have no ring. */
	_Atomic uint32_t exited;  /* CHANNEL_EXITED | status */
	_Atomic uint32_t notes_size;
	uint32_t command_size;
	char command[4000];
	struct launch_variables launch;
	/* Each is a byte, an enum note_kind, and then a string. */
	char notes[12000];
};

#define CHANNEL_EXITED 0x100
#define CHANNEL_ABRUPT 0x200 /* With that: by _exit, and exit had not been called. */

static inline void channel_ring_doorbell(struct channel_control *control)
{
	atomic_fetch_add(&control->doorbell, 1);
	syscall(SYS_futex, &control->doorbell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Pids mean the same to two processes for which this is the same. */
static inline uint64_t channel_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

#endif
