#include "recorder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>

#include "base/prefix.h"

#define PREFIX "culens-channel-"
#define STALE_AFTER_SECONDS 60

static void remove_folder(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *files = fd < 0 ? NULL : fdopendir(fd);

	if (!files)
		return;
	for (struct dirent *file; (file = readdir(files));)
		unlinkat(fd, file->d_name, 0);
	closedir(files);
	unlinkat(parent, name, AT_REMOVEDIR);
}

/* The recorder and every agent map the control file, and the recorder's mapping locks it. */
static bool control_is_locked(int parent, const char *name)
{
	char path[PATH_MAX];
	bool locked;
	int fd;

	snprintf(path, sizeof(path), "%s/" CHANNEL_CONTROL, name);
	fd = openat(parent, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	locked = flock(fd, LOCK_SH | LOCK_NB) != 0;
	close(fd);
	return locked;
}

/* A recorder that was killed along with its whole process group leaves its folder behind. */
static void sweep(const char *base)
{
	DIR *entries = opendir(base);
	struct stat status;

	if (!entries)
		return;
	for (struct dirent *entry; (entry = readdir(entries));)
		if (starts_with(entry->d_name, PREFIX) &&
		    !fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		    time(NULL) - status.st_mtime > STALE_AFTER_SECONDS &&
		    !control_is_locked(dirfd(entries), entry->d_name))
			remove_folder(dirfd(entries), entry->d_name);
	closedir(entries);
}

static int create_control(struct folder *folder)
{
	char path[PATH_MAX];
	void *control = MAP_FAILED;
	int fd, error;

	snprintf(path, sizeof(path), "%s/" CHANNEL_CONTROL, folder->path);
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	flock(fd, LOCK_EX | LOCK_NB);
	error = posix_fallocate(fd, 0, sizeof(*folder->control));
	if (!error)
		control = mmap(NULL, sizeof(*folder->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			       fd, 0);
	if (!error && control == MAP_FAILED)
		error = errno;
	close(fd);
	if (error)
		return -error;
	folder->control = control;
	folder->control->layout = CHANNEL_LAYOUT;
	folder->mappings_hold_locks = control_is_locked(AT_FDCWD, folder->path);
	return 0;
}

static int create_in(struct folder *folder, const char *base)
{
	int rc;

	if (snprintf(folder->path, sizeof(folder->path), "%s/" PREFIX "XXXXXX", base) >=
	    (int)sizeof(folder->path))
		return -ENAMETOOLONG;
	if (!mkdtemp(folder->path))
		return -errno;
	rc = create_control(folder);
	if (rc < 0)
		remove_folder(AT_FDCWD, folder->path);
	else if (folder->mappings_hold_locks)
		sweep(base);
	return rc;
}

int folder_create(struct folder *folder, struct error *err)
{
	const char *bases[] = {"/dev/shm", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
	int rc = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(bases) && rc < 0; i++)
		if (bases[i] && bases[i][0] == '/')
			rc = create_in(folder, bases[i]);
	return rc < 0 ? error_set(err, -rc, "cannot make a folder in /dev/shm or /tmp") : 0;
}

void folder_remove(struct folder *folder)
{
	folder->control->closed = true;
	remove_folder(AT_FDCWD, folder->path);
}

void folder_remove_abandoned(const char *path)
{
	struct channel_control *mapped;
	char control[PATH_MAX];
	int fd;

	snprintf(control, sizeof(control), "%s/" CHANNEL_CONTROL, path);
	fd = open(control, O_RDWR | O_CLOEXEC);
	mapped = mmap(NULL, sizeof(*mapped), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped != MAP_FAILED)
		mapped->closed = true;
	if (fd >= 0)
		close(fd);
	remove_folder(AT_FDCWD, path);
}
