/* The files that a target may read. The linker sends the calls of open and fopen here. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/support/fuzz.h"

#define FIRST_DESCRIPTOR 200

static char paths[SLOTS][32];
static bool confined;

int fuzz_descriptor(enum fuzz_slot slot)
{
	int fd = FIRST_DESCRIPTOR + (int)slot;

	if (!*paths[slot]) {
		int made = memfd_create("fuzz", 0);

		REQUIRE(dup2(made, fd) == fd);
		close(made);
		snprintf(paths[slot], sizeof(paths[slot]), "/proc/self/fd/%d", fd);
	}
	return fd;
}

char *fuzz_file(enum fuzz_slot slot, const void *bytes, size_t size)
{
	int fd = fuzz_descriptor(slot);

	REQUIRE(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET));
	REQUIRE(!size || pwrite(fd, bytes, size, 0) == (ssize_t)size);
	return paths[slot];
}

void fuzz_confine(bool is_confined)
{
	confined = is_confined;
}

static bool may_read(const char *path)
{
	for (int slot = 0; slot < SLOTS; slot++)
		if (!confined || (*path && !strcmp(path, paths[slot])))
			return true;
	errno = ENOENT;
	return false;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_open(const char *path, int flags, ...);
FILE *__real_fopen(const char *path, const char *mode);

int __wrap_open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode = 0;

	va_start(arguments, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(arguments, mode_t);
	va_end(arguments);
	return (flags & O_ACCMODE) != O_RDONLY || may_read(path) ? __real_open(path, flags, mode)
								 : -1;
}

/* libFuzzer saves a finding through this, while the target is still confined. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
	return *mode != 'r' || may_read(path) ? __real_fopen(path, mode) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */
