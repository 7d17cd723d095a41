/*
 * How agents reach the recorder: a private folder of files that both sides map. No descriptor is
 * kept, so a program may close them all.
 *
 * The recorder makes the control file. An agent makes a file for its process image and one for
 * each ring, under a hidden name; it renames the finished file and raises `announced`. The
 * recorder maps the file and unlinks it.
 *
 * Where the folder has little room, the agent makes the file in no folder, with memfd_create, and
 * sends a socket its name and its descriptor. The socket keeps it even if the sender is killed,
 * and tells the recorder the sender's pid as the recorder knows it.
 */
#ifndef CULENS_FORMAT_CHANNEL_H
#define CULENS_FORMAT_CHANNEL_H

#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/hash.h"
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
#define CHANNEL_FILES "files"  /* A datagram socket. */
#define CHANNEL_IMAGE "image." /* And its number. */
#define CHANNEL_RING "ring."   /* And its image's number, a dot, and its own. */
#define CHANNEL_NAME_SIZE 32
#define CHANNEL_MAX_RINGS 1024 /* Of one image. */
/* A container's /dev/shm has 64 MB, and data loaders and NCCL need all of it. */
#define CHANNEL_ROOMY (1024 * MIB)

/* An agent of another build must not write to these files. Raise the first term on any change. */
#define CHANNEL_LAYOUT                                                                             \
	(11ULL << 56 ^ (uint64_t)api_builtin.text_size << 32 ^                                     \
	 (uint64_t)api_builtin.member_count << 16 ^ sizeof(struct ring))

/* Fixed before the program starts. */
struct channel_settings {
	uint64_t pid_namespace; /* The recorder's. */
	bool all_calls;		/* Record queries too. */
	bool guard;		/* Keep algorithm searches from their outputs. */
	bool sync;		/* Wait for each launch. */
	bool use_ticks;		/* Else times are CLOCK_MONOTONIC. */
	bool gpu_times;
	bool times_only;		       /* Leave out tensors, and calls that take no time. */
	int64_t timed_from_ns, timed_until_ns; /* By CLOCK_MONOTONIC. */
	uint32_t injection_count;
	struct injection injections[MAX_INJECTIONS];
};

/* Tells settings that are whole, and laid out as this build expects, from any others. */
static inline uint64_t channel_settings_seal(const struct channel_settings *settings)
{
	return hash_bytes(CHANNEL_LAYOUT, settings, sizeof(*settings));
}

struct channel_control {
	/* The recorder writes all up to `images`, so it can tell if the program has. */
	uint64_t seal;
	struct channel_settings settings;
	_Atomic bool closed; /* Nobody reads any more. */

	_Atomic uint32_t images;
	_Atomic uint32_t announced;
	_Atomic uint32_t asked;	   /* Raised once a question has been sent. */
	_Atomic uint32_t doorbell; /* A futex that the recorder sleeps on. */
	_Atomic uint32_t lost_images;
	_Atomic int32_t lost_errno;
	struct injection_tally injection_tallies[MAX_INJECTIONS];
};

#define CHANNEL_RECORDERS_PART offsetof(struct channel_control, images)

/* Written once, before the image is announced. */
struct channel_identity {
	uint32_t number;
	int32_t pid, parent;
	uint32_t command_size;
	uint64_t pid_namespace;
	uint64_t start;
	uint64_t seal;
};

static inline uint64_t channel_identity_seal(const struct channel_identity *identity)
{
	return hash_bytes(CHANNEL_LAYOUT, identity, offsetof(struct channel_identity, seal));
}

/* The agent's mapping holds a flock on this file, so the lock is free once the image is gone. */
struct channel_image {
	struct channel_identity identity;
	_Atomic uint64_t dropped; /* By threads that have no ring. */
	_Atomic uint32_t exited;  /* CHANNEL_EXITED | status */
	_Atomic uint32_t notes_size;
	char command[4000];
	struct launch_variables launch;
	/* Each is a byte, an enum note_kind, and then a string. */
	char notes[12000];
};

#define CHANNEL_EXITED 0x100
#define CHANNEL_ABRUPT 0x200 /* With that: by _exit, and exit had not been called. */

/* The kernel does the adding, so a control file that has been cut short raises no SIGBUS. */
static inline void channel_ring_doorbell(struct channel_control *control)
{
	syscall(SYS_futex, &control->doorbell, FUTEX_WAKE_OP, INT_MAX, NULL, &control->doorbell,
		FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
}

/* Whether no other user can have put anything in a folder, or can take anything from it. */
static inline bool channel_is_private(int folder)
{
	struct stat status;

	return !fstat(folder, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Whether a folder is in memory, and has so much of it that nobody will miss the rings. */
static inline bool channel_is_roomy(const char *folder)
{
	struct statfs disk;

	return !statfs(folder, &disk) && disk.f_type == TMPFS_MAGIC &&
	       (!disk.f_blocks || disk.f_bavail * disk.f_bsize >= CHANNEL_ROOMY);
}

/* Pids mean the same to two processes for which this is the same. */
static inline uint64_t channel_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

#endif
