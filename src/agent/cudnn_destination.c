#include "agent/cudnn_destination.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "agent/pages.h"
#include "base/macros.h"

#define USUAL_MESSAGE (4 * KIB)
/* Before each line: a letter for the severity, and this. */
#define AFTER_LETTER "! "

/* cuDNN takes %i for the pid, and the rest as strftime does. The program may change its folder. */
static bool expand(char path[PATH_MAX], const char *pattern)
{
	const char *pid = strstr(pattern, "%i");
	char with_pid[PATH_MAX];
	time_t now = time(NULL);
	size_t length = 0;
	struct tm local;

	if (*pattern != '/' && getcwd(path, PATH_MAX - 1)) {
		length = strlen(path);
		path[length++] = '/';
	}
	if (pid)
		snprintf(with_pid, sizeof(with_pid), "%.*s%d%s", (int)(pid - pattern), pattern,
			 getpid(), pid + 2);
	return localtime_r(&now, &local) &&
	       strftime(path + length, PATH_MAX - length, pid ? with_pid : pattern, &local);
}

bool cudnn_destination_find(struct cudnn_destination *out, const struct object *cudnn, bool in_use)
{
	const char *name = getenv("CUDNN_LOGDEST_DBG");
	bool is_8 = object_has_version(cudnn, "libcudnn.so.8");

	out->stream = NULL;
	out->path[0] = '\0';
	if (in_use && !is_8 && !object_has_version(cudnn, "libcudnn.so.9"))
		return false;
	if (!name)
		out->stream = is_8 ? NULL : &stderr;
	else if (!strcmp(name, "stdout"))
		out->stream = &stdout;
	else if (!strcmp(name, "stderr"))
		out->stream = &stderr;
	else
		return expand(out->path, name) && (!in_use || access(out->path, W_OK) == 0);
	return true;
}

size_t cudnn_message_size(const char *lines)
{
	size_t size = 0;

	while (lines[size])
		size += strlen(lines + size) + 1;
	return size;
}

static size_t compose(char *text, int severity, const char *lines)
{
	const char *letters = "FEWI";
	char *at = text;

	*at++ = '\n';
	for (; *lines; lines += strlen(lines) + 1, letters = "fewi") {
		*at++ = letters[severity % 4];
		at = stpcpy(stpcpy(at, AFTER_LETTER), lines);
		*at++ = '\n';
	}
	*at++ = '\n';
	return at - text;
}

/* The agent keeps no descriptor, since the program may close them all. */
static void append(const char *path, const char *text, size_t size)
{
	long fd = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
			  0666L);

	for (long written = 0; fd >= 0 && size && written >= 0; text += written, size -= written)
		written = syscall(SYS_write, fd, text, size);
	if (fd >= 0)
		syscall(SYS_close, fd);
}

void cudnn_destination_write(const struct cudnn_destination *destination, int severity,
			     const char *lines)
{
	size_t room = 2, size;
	char usual[USUAL_MESSAGE], *text;

	for (const char *line = lines; *line; line += strlen(line) + 1)
		room += 1 + strlen(AFTER_LETTER) + strlen(line) + 1;
	text = room <= sizeof(usual) ? usual : pages_take(room);
	if (!text)
		return;
	size = compose(text, severity, lines);
	if (destination->stream) {
		fwrite(text, 1, size, *destination->stream);
		fflush(*destination->stream);
	} else if (*destination->path) {
		append(destination->path, text, size);
	}
	if (text != usual)
		pages_return(text, room);
}
