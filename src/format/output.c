#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/planted.h"
#include "format/file.h"
#include "format/writer.h"

#define LINK_SIZE 32
#define TRAILER_ROOM (8 * KIB)
#define MAX_DEFAULT_MIN_FREE (256 * MIB)

/* A link stays a link, as /dev/stdout must: it is the file behind it that moves. */
static void follow_links(struct output *output)
{
	char *real = realpath(output->path, NULL);

	if (real) {
		free(output->path);
		output->path = real;
	}
}

static int move_aside(struct output *output, const char *path, struct error *err)
{
	struct text old = {0};

	follow_links(output);
	text_format(&old, "%s.old", output->path);
	output->old_path = text_string(&old);
	if (rename(output->path, output->old_path))
		return error_set(err, errno, "cannot keep '%s' as '%s'", path, output->old_path);
	return 0;
}

/* Tells a reader that the file is still growing. Not every file system can. */
static void lock(int fd)
{
	flock(fd, LOCK_EX | LOCK_NB);
}

int output_open(struct output *output, const char *path, uint64_t min_free, struct error *err)
{
	struct statvfs disk;
	struct stat name, status;
	bool is_named = lstat(path, &name) == 0, exists = stat(path, &status) == 0;
	bool is_regular = !exists || S_ISREG(status.st_mode), is_dangling = is_named && !exists;
	/* What another has put there meanwhile would keep its owner and its mode. */
	int making = !is_regular ? 0 : is_dangling ? O_CREAT : O_CREAT | O_EXCL;
	int rc = refuse_planted(path, err);

	*output = (struct output){.fd = -1, .regular = is_regular, .min_free = min_free};
	output->path = memory_string(path, strlen(path));
	if (rc == 0 && exists && output->regular)
		rc = move_aside(output, path, err);
	if (rc < 0)
		return rc;
	output->fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | making, 0600);
	if (output->fd < 0)
		return error_set(err, errno, "cannot create '%s'", path);
	if (output->regular) {
		follow_links(output);
		/* Whatever the umask. */
		fchmod(output->fd, 0600);
	}
	lock(output->fd);
	if (min_free == WRITER_DEFAULT_MIN_FREE)
		output->min_free = fstatvfs(output->fd, &disk)
					   ? 0
					   : LEAST(disk.f_blocks * disk.f_frsize / 100,
						   (uint64_t)MAX_DEFAULT_MIN_FREE);
	return 0;
}

int output_check_space(const struct output *output, uint64_t size, struct error *err)
{
	struct statvfs disk;
	struct rlimit limit;

	if (!output->regular)
		return 0;
	size += TRAILER_ROOM;
	if (!getrlimit(RLIMIT_FSIZE, &limit) && output->size + size > limit.rlim_cur)
		return error_explain(err, EFBIG, "the file reached its size limit (ulimit -f)");
	/* A file system that reports no blocks does not know its size. */
	if (!fstatvfs(output->fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_frsize < output->min_free + size)
		return error_explain(err, ENOSPC, "the disk is nearly full (%.1f MiB free)",
				     (double)(disk.f_bavail * disk.f_frsize) / MIB);
	return 0;
}

int output_write(struct output *output, struct text *bytes, struct error *err)
{
	size_t size = bytes->length;
	int rc = text_flush(bytes, output->fd);

	if (rc == 0) {
		output->size += size;
		return 0;
	}
	if (output->regular && ftruncate(output->fd, (off_t)output->size) == 0)
		lseek(output->fd, (off_t)output->size, SEEK_SET);
	return error_set(err, -rc, "the file could not be written");
}

static const char *link_to(int fd, char link[LINK_SIZE])
{
	snprintf(link, LINK_SIZE, "/proc/self/fd/%d", fd);
	return link;
}

/* Only through /proc can a user give it a name later. */
static int open_nameless(const char *beside)
{
	char *copy = memory_string(beside, strlen(beside)), link[LINK_SIZE];
	int fd = open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);

	free(copy);
	if (fd < 0 || !access(link_to(fd, link), F_OK))
		return fd;
	close(fd);
	return -1;
}

/* What a killed run has left, and nothing else of that name. */
static void remove_if_recording(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	char magic[sizeof(FILE_MAGIC) - 1];
	ssize_t size = fd < 0 ? -1 : read(fd, magic, sizeof(magic));

	if (fd >= 0)
		close(fd);
	if (size >= 0 && !memcmp(magic, FILE_MAGIC, size))
		unlink(path);
}

int output_open_successor(const struct output *output, struct output *successor, struct error *err)
{
	struct text path = {0};

	text_format(&path, "%s.next", output->path);
	*successor = (struct output){
		.fd = open_nameless(output->path),
		.regular = true,
		.path = text_string(&path),
		.min_free = output->min_free,
	};
	successor->nameless = successor->fd >= 0;
	remove_if_recording(successor->path);
	if (!successor->nameless)
		successor->fd =
			open(successor->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (successor->fd < 0)
		return error_set(err, errno, "'%s' could not be made", successor->path);
	fchmod(successor->fd, 0600);
	lock(successor->fd);
	return 0;
}

/*
 * Its owner may have let colleagues read it since. With an ACL, the mode's bits for the group are
 * only a mask, and alone would open the file to all of the group.
 */
static void copy_access(int from, int to)
{
	static const char *const acls[] = {"system.posix_acl_access", "system.nfs4_acl"};
	char *acl = memory_zeroed(XATTR_SIZE_MAX, 1);
	struct stat status;
	bool is_safe = !fstat(from, &status) && !fchown(to, (uid_t)-1, status.st_gid),
	     has_acl = false;

	for (size_t i = 0; is_safe && i < ARRAY_SIZE(acls); i++) {
		ssize_t size = fgetxattr(from, acls[i], acl, XATTR_SIZE_MAX);

		has_acl |= size > 0;
		if (size > 0)
			fsetxattr(to, acls[i], acl, size, 0);
		else if (errno == ENODATA)
			fremovexattr(to, acls[i]);
		else
			is_safe = errno == ENOTSUP;
	}
	if (is_safe && !has_acl)
		fchmod(to, status.st_mode & ACCESSPERMS);
	free(acl);
}

/* Another run with the same name has moved it aside. */
static bool has_lost_its_name(const struct output *output)
{
	struct stat mine, named;

	return !lstat(output->path, &named) && !fstat(output->fd, &mine) &&
	       mine.st_ino != named.st_ino;
}

int output_replace(struct output *output, struct output *successor, struct error *err)
{
	char link[LINK_SIZE];

	if (has_lost_its_name(output))
		return error_explain(err, EEXIST, "another file has taken its name");
	copy_access(output->fd, successor->fd);
	if ((successor->nameless && linkat(AT_FDCWD, link_to(successor->fd, link), AT_FDCWD,
					   successor->path, AT_SYMLINK_FOLLOW)) ||
	    rename(successor->path, output->path))
		return error_set(err, errno, "'%s' could not take its place", successor->path);
	close(output->fd);
	output->fd = successor->fd;
	output->size = successor->size;
	free(successor->path);
	*successor = (struct output){.fd = -1};
	return 0;
}

void output_discard(struct output *successor)
{
	bool is_its_own = successor->fd >= 0 && !has_lost_its_name(successor);

	/* Closed first, or NFS would keep it under another name. */
	if (successor->fd >= 0)
		close(successor->fd);
	if (is_its_own)
		unlink(successor->path);
	free(successor->path);
	*successor = (struct output){.fd = -1};
}

void output_withdraw(struct output *output)
{
	if (output->old_path)
		rename(output->old_path, output->path);
	else if (output->regular)
		unlink(output->path);
}

void output_close(struct output *output)
{
	if (output->fd >= 0)
		close(output->fd);
	free(output->path);
	free(output->old_path);
}
