#include "agent/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "format/channel.h"

#define PATH_SIZE (SHARED_FOLDER_SIZE + 64)
/* A ring takes no more than this fraction of what is free: /dev/shm is 64 MB in a container. */
#define SHARE_OF_FREE_SPACE 32

static char folder[SHARED_FOLDER_SIZE];

/* At load, since the program may clear its environment; but a library's constructor may be first.
 */
__attribute__((constructor)) static void find_folder(void)
{
	const char *value = getenv(CHANNEL_VARIABLE);

	if (!folder[0] && value && strlen(value) < sizeof(folder))
		memcpy(folder, value, strlen(value) + 1);
}

bool shared_folder_is_set(void)
{
	if (!folder[0])
		find_folder();
	return folder[0];
}

char *shared_folder(void)
{
	return folder;
}

static const char *path_of(char path[PATH_SIZE], const char *prefix, const char *name)
{
	snprintf(path, PATH_SIZE, "%s/%s%s", folder, prefix, name);
	return path;
}

static void *map_and_close(int fd, size_t size, int error)
{
	void *memory = MAP_FAILED;

	if (!error)
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (!error && memory == MAP_FAILED)
		error = errno;
	close(fd);
	errno = error;
	return error ? NULL : memory;
}

void *shared_file_open(const char *name, size_t size)
{
	char path[PATH_SIZE];
	int fd = open(path_of(path, "", name), O_RDWR | O_CLOEXEC);

	return fd < 0 ? NULL : map_and_close(fd, size, 0);
}

/* Past this limit a file does not just fail to grow: the program gets SIGXFSZ. */
static bool within_file_limit(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

bool shared_file_fits(size_t size)
{
	struct statvfs disk;

	return within_file_limit(size) &&
	       (statvfs(folder, &disk) || !disk.f_blocks ||
		size <= disk.f_bavail * disk.f_frsize / SHARE_OF_FREE_SPACE);
}

void *shared_file_create(const char *name, size_t size)
{
	char path[PATH_SIZE];
	void *memory;
	int fd, error;

	errno = EFBIG;
	if (!within_file_limit(size))
		return NULL;
	fd = open(path_of(path, ".", name), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;
	flock(fd, LOCK_EX | LOCK_NB);
	/* Touching a page that a full tmpfs cannot back would raise SIGBUS. */
	do
		error = posix_fallocate(fd, 0, (off_t)size);
	while (error == EINTR);
	memory = map_and_close(fd, size, error);
	if (!memory) {
		error = errno;
		unlink(path);
		errno = error;
	}
	return memory;
}

bool shared_file_reveal(const char *name)
{
	char hidden[PATH_SIZE], path[PATH_SIZE];

	return rename(path_of(hidden, ".", name), path_of(path, "", name)) == 0;
}
