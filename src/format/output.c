#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/planted.h"
#include "format/writer.h"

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
	/* What another has put there meanwhile would keep its owner and its mode. */
	int making = exists && !S_ISREG(status.st_mode) ? 0
		     : is_named && !exists		? O_CREAT
							: O_CREAT | O_EXCL;
	int rc = refuse_planted(path, err);

	*output = (struct output){.fd = -1, .regular = making, .min_free = min_free};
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

int output_open_successor(const struct output *output, struct output *successor, struct error *err)
{
	char *copy = memory_string(output->path, strlen(output->path));
	struct text path = {0};

	text_format(&path, "%s.next", output->path);
	*successor = (struct output){
		.fd = open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600),
		.regular = true,
		.path = text_string(&path),
		.min_free = output->min_free,
	};
	free(copy);
	successor->nameless = successor->fd >= 0;
	/* One that a killed run has left. */
	unlink(successor->path);
	if (!successor->nameless)
		successor->fd =
			open(successor->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (successor->fd < 0)
		return error_set(err, errno, "'%s' could not be made", successor->path);
	lock(successor->fd);
	return 0;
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
	char by_descriptor[32];
	struct stat status;

	if (has_lost_its_name(output))
		return error_explain(err, EEXIST, "another file has taken its name");
	/* Its owner may have let colleagues read it since. */
	if (!fstat(output->fd, &status) && !fchown(successor->fd, (uid_t)-1, status.st_gid))
		fchmod(successor->fd, status.st_mode & ACCESSPERMS);
	snprintf(by_descriptor, sizeof(by_descriptor), "/proc/self/fd/%d", successor->fd);
	if ((successor->nameless &&
	     linkat(AT_FDCWD, by_descriptor, AT_FDCWD, successor->path, AT_SYMLINK_FOLLOW)) ||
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
