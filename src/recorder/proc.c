#include "recorder/proc.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/prefix.h"

/* As after `unshare --pid` without --mount-proc. */
static bool proc_is_foreign(void)
{
	static _Atomic int known; /* 1 more than the answer. */
	char self[16] = "";

	if (!known)
		known = 1 + (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
			     strtol(self, NULL, 10) != getpid());
	return known - 1;
}

const char *proc_path(char path[PROC_PATH_SIZE], pid_t pid, const char *name)
{
	path[0] = '\0';
	if (!proc_is_foreign())
		snprintf(path, PROC_PATH_SIZE, "/proc/%d/%s", pid, name);
	return path;
}

size_t proc_read(const char *path, char *bytes, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, bytes, size - 1);

	if (fd >= 0)
		close(fd);
	got = MOST(got, 0);
	bytes[got] = '\0';
	return got;
}

bool proc_number(const char *text, const char *label, uint64_t *number)
{
	while (!starts_with(text, label)) {
		text = strchr(text, '\n');
		if (!text)
			return false;
		text++;
	}
	text += strlen(label);
	text += strspn(text, " \t");
	if (!isdigit((unsigned char)*text))
		return false;
	*number = strtoull(text, NULL, 10);
	return true;
}
