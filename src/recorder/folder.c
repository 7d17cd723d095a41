#include "recorder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "recorder/mapping.h"

#define PREFIX "culens-channel-"
#define STALE_AFTER_SECONDS 60
#define TOUCH_PERIOD (10 * SECOND)

/* A folder of this user's, and no link to one; or -1. */
static int open_own(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_uid == geteuid()))
		return fd;
	close(fd);
	errno = EPERM;
	return -1;
}

/* Closes `fd`, which is that folder's. */
static void remove_folder(int fd, int parent, const char *name)
{
	DIR *files = fdopendir(fd);

	if (!files) {
		close(fd);
		return;
	}
	for (struct dirent *file; (file = readdir(files));)
		if (unlinkat(fd, file->d_name, 0))
			unlinkat(fd, file->d_name, AT_REMOVEDIR);
	closedir(files);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static int open_control(int folder, int flags)
{
	return openat(folder, CHANNEL_CONTROL, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

/* The recorder and every agent map the control file, and the recorder's mapping locks it. */
static bool control_is_locked(int folder)
{
	int fd = open_control(folder, O_RDONLY);
	bool locked;

	if (fd < 0)
		return errno == EMFILE || errno == ENFILE;
	locked = flock(fd, LOCK_SH | LOCK_NB) != 0;
	close(fd);
	return locked;
}

/* Pids say nothing here: the folder may be that of another container, or of another machine. */
static bool is_abandoned(int folder)
{
	struct stat status;

	return !fstat(folder, &status) && time(NULL) - status.st_mtime > STALE_AFTER_SECONDS &&
	       !(flock(folder, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK) &&
	       !control_is_locked(folder);
}

/* A recorder that was killed along with its whole process group leaves its folder behind. */
static void sweep(const char *base)
{
	DIR *entries = opendir(base);

	if (!entries)
		return;
	for (struct dirent *entry; (entry = readdir(entries));) {
		int fd = starts_with(entry->d_name, PREFIX)
				 ? open_own(dirfd(entries), entry->d_name)
				 : -1;

		if (fd >= 0 && is_abandoned(fd))
			remove_folder(fd, dirfd(entries), entry->d_name);
		else if (fd >= 0)
			close(fd);
	}
	closedir(entries);
}

int folder_bind(const char *path, const char *name, int type)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int parent = open_own(AT_FDCWD, path);
	int fd = parent < 0 ? -1 : socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", path, name) >=
	    (int)sizeof(address.sun_path))
		snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", parent,
			 name);
	if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address))) {
		close(fd);
		fd = -1;
	}
	if (fd >= 0)
		fchmodat(parent, name, 0600, 0);
	if (parent >= 0)
		close(parent);
	return fd;
}

static int create_control(struct folder *folder)
{
	int fd = open_control(folder->fd, O_RDWR | O_CREAT | O_EXCL), error;

	if (fd < 0)
		return -errno;
	fchmod(fd, 0600);
	flock(fd, LOCK_EX | LOCK_NB);
	error = posix_fallocate(fd, 0, sizeof(*folder->control));
	if (!error && !(folder->control = mapping_create(fd, sizeof(*folder->control))))
		error = errno;
	close(fd);
	if (!folder->control)
		return -error;
	folder->mappings_hold_locks = control_is_locked(folder->fd);
	return 0;
}

/* The umask must not take this user's own rights. No other thread makes files yet. */
static int make_folder(struct folder *folder, const char *base)
{
	mode_t mask = umask(077);
	int rc = -ENAMETOOLONG;

	if (snprintf(folder->path, sizeof(folder->path), "%s/" PREFIX "XXXXXX", base) <
	    (int)sizeof(folder->path))
		rc = mkdtemp(folder->path) ? 0 : -errno;
	umask(mask);
	if (rc < 0)
		return rc;
	folder->fd = open_own(AT_FDCWD, folder->path);
	/* Not every file system keeps owners and modes. */
	if (folder->fd >= 0 && channel_is_private(folder->fd))
		return 0;
	rc = folder->fd < 0 ? -errno : -EPERM;
	if (folder->fd >= 0)
		close(folder->fd);
	rmdir(folder->path);
	return rc;
}

static int create_in(struct folder *folder, const char *base)
{
	int rc = make_folder(folder, base);

	if (rc < 0)
		return rc;
	flock(folder->fd, LOCK_EX | LOCK_NB);
	rc = create_control(folder);
	if (rc < 0) {
		remove_folder(folder->fd, AT_FDCWD, folder->path);
		return rc;
	}
	folder->socket = folder_bind(folder->path, CHANNEL_FILES, SOCK_DGRAM);
	setsockopt(folder->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
	if (folder->mappings_hold_locks)
		sweep(base);
	return 0;
}

/* The program may change its working folder. */
static int create_in_chosen(struct folder *folder, const char *parent, struct error *err)
{
	char *absolute = realpath(parent, NULL);
	int rc = absolute ? create_in(folder, absolute) : -errno;

	free(absolute);
	return rc < 0 ? error_set(err, -rc, "--tmpdir: cannot make a private folder in '%s'",
				  parent)
		      : 0;
}

int folder_create(struct folder *folder, const char *parent, struct error *err)
{
	const char *bases[] = {"/dev/shm", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp",
			       "/var/tmp"};
	int rc = -ENOENT;

	*folder = (struct folder){.fd = -1, .socket = -1};
	if (parent)
		return create_in_chosen(folder, parent, err);
	for (size_t i = 0; i < ARRAY_SIZE(bases) && rc < 0; i++)
		if (bases[i] && bases[i][0] == '/')
			rc = create_in(folder, bases[i]);
	return rc < 0 ? error_explain(
				err, -rc,
				"cannot make a folder in /dev/shm, /tmp or /var/tmp (%s); name a place with --tmpdir",
				strerror(-rc))
		      : 0;
}

void folder_touch(struct folder *folder)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < folder->touched_ns + TOUCH_PERIOD)
		return;
	folder->touched_ns = now_ns;
	futimens(folder->fd, NULL);
}

bool folder_is_in_place(const struct folder *folder)
{
	struct stat held, named;

	return !fstat(folder->fd, &held) && !stat(folder->path, &named) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino &&
	       !fstatat(folder->fd, CHANNEL_CONTROL, &named, 0);
}

void folder_remove(struct folder *folder)
{
	folder->control->closed = true;
	mapping_destroy(folder->control);
	if (folder->socket >= 0)
		close(folder->socket);
	remove_folder(folder->fd, AT_FDCWD, folder->path);
}

void folder_remove_abandoned(const char *path)
{
	int folder = open_own(AT_FDCWD, path);
	int control = folder < 0 ? -1 : open_control(folder, O_WRONLY);

	if (control >= 0) {
		/* If this fails, each thread waits once in vain, and then drops its calls. */
		(void)!pwrite(control, &(bool){true}, sizeof(bool),
			      offsetof(struct channel_control, closed));
		close(control);
	}
	if (folder >= 0)
		remove_folder(folder, AT_FDCWD, path);
}
