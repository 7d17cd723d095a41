#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "format/writer.h"

#define TRAILER_ROOM (8 * KIB)
#define MAX_DEFAULT_MIN_FREE (256 * MIB)

/* A link stays a link, as /dev/stdout must: it is the file behind it that moves. */
static int move_aside(struct output *output, const char *path, struct error *err)
{
	struct text old = {0};
	char *real = realpath(path, NULL);

	if (real) {
		free(output->path);
		output->path = real;
	}
	text_format(&old, "%s.old", output->path);
	output->old_path = text_string(&old);
	if (rename(output->path, output->old_path))
		return error_set(err, errno, "cannot keep '%s' as '%s'", path, output->old_path);
	return 0;
}

int output_open(struct output *output, const char *path, uint64_t min_free, struct error *err)
{
	struct statvfs disk;
	struct stat status;
	bool exists = stat(path, &status) == 0;

	*output = (struct output){.fd = -1, .min_free = min_free};
	output->path = memory_string(path, strlen(path));
	output->regular = !exists || S_ISREG(status.st_mode);
	if (exists && output->regular) {
		int rc = move_aside(output, path, err);

		if (rc < 0)
			return rc;
	}
	output->fd = open(output->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
	if (output->fd < 0)
		return error_set(err, errno, "cannot create '%s'", path);
	/* Tells a reader that the file is still growing. Not every file system can. */
	flock(output->fd, LOCK_EX | LOCK_NB);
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
