#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/planted.h"
#include "format/file.h"

void complain(const char *pattern, ...)
{
	char message[2 * sizeof(struct error)];
	struct text line = {0};
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(message, sizeof(message), pattern, arguments);
	va_end(arguments);
	text_add(&line, PREFIX);
	escape_string(&line, message);
	text_char(&line, '\n');
	text_flush(&line, STDERR_FILENO);
	text_free(&line);
}

int fail(int status, const struct error *err)
{
	complain("%s", err->message);
	return status;
}

int status_of_bad_usage(char **words)
{
	while (*words && strcmp(*words, "--") != 0)
		words++;
	return *words ? STATUS_OWN_FAILURE : STATUS_BAD_INPUT;
}

bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fd) && !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
}

static bool is_recording(const char *path)
{
	char magic[sizeof(FILE_MAGIC) - 1];
	struct stat status;
	int fd = !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC)
								 : -1;
	bool found = fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
		     !memcmp(magic, FILE_MAGIC, sizeof(magic));

	if (fd >= 0)
		close(fd);
	return found;
}

int spare_recording(const char *path, struct error *err)
{
	if (is_recording(path))
		return error_explain(err, EEXIST, "'%s' is a recording: it will not be overwritten",
				     path);
	return refuse_planted(path, err);
}

static int open_for_text(const char *path, int flags, struct error *err)
{
	int fd;

	/* A name that is found taken is looked at before it is opened. */
	flags |= O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;
	fd = open(path, flags | O_EXCL, 0600);
	if (fd < 0 && errno == EEXIST) {
		fd = spare_recording(path, err);
		if (fd < 0)
			return fd;
		fd = open(path, flags, 0600);
	}
	return fd < 0 ? error_set(err, errno, "cannot write '%s'", path) : fd;
}

int open_text_file(const char *path, struct error *err)
{
	return open_for_text(path, O_TRUNC, err);
}

int append_to_text_file(const char *path, struct error *err)
{
	return open_for_text(path, 0, err);
}
