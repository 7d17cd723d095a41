#include "cli/refuge.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/cli.h"

/* Of what is free in /dev/shm, a recording takes this fraction at most: programs need the rest. */
#define SHARE_OF_SHARED_MEMORY 4

/* Why no file can be made there, or 0. */
static int obstacle_in(const char *folder)
{
	struct stat status;

	if (stat(folder, &status) || access(folder, W_OK | X_OK))
		return errno;
	if (!S_ISDIR(status.st_mode))
		return ENOTDIR;
	return status.st_nlink ? 0 : ENOENT;
}

static void spare_shared_memory(const char *folder, struct disk_limits *limits)
{
	struct stat chosen, shared;
	struct statvfs disk;
	uint64_t room;

	if (stat(folder, &chosen) || stat("/dev/shm", &shared) || chosen.st_dev != shared.st_dev ||
	    statvfs(folder, &disk) || !disk.f_blocks)
		return;
	room = disk.f_bavail * disk.f_frsize;
	if (limits->max_size == WRITER_DEFAULT_MAX_SIZE)
		limits->max_size = LEAST(limits->max_size, MOST(room / SHARE_OF_SHARED_MEMORY,
								WRITER_LEAST_MAX_SIZE));
}

const char *refuge_folder(const char *tmpdir, struct disk_limits *limits)
{
	/* Disks before memory. */
	const char *folders[] = {tmpdir,     getenv("TMPDIR"),		"/tmp",
				 "/var/tmp", getenv("XDG_RUNTIME_DIR"), "/dev/shm"};
	int obstacle = obstacle_in(".");

	for (size_t i = 0; obstacle && i < ARRAY_SIZE(folders); i++) {
		if (!folders[i] || obstacle_in(folders[i]))
			continue;
		complain(
			"cannot write in the working folder (%s), so the recording goes to '%s'; -o names another place",
			strerror(obstacle), folders[i]);
		spare_shared_memory(folders[i], limits);
		return folders[i];
	}
	return NULL;
}
