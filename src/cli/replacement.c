#include "cli/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"

static const char *volatile unfinished_draft;

static void remove_draft_and_die(int number)
{
	if (unfinished_draft)
		unlink(unfinished_draft);
	raise(number);
}

static void remove_draft_on_signals(const char *draft)
{
	static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGABRT, SIGXCPU};
	struct sigaction remover = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND},
			 old;

	unfinished_draft = draft;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &remover, NULL);
}

static bool is_standard_output(const char *path)
{
	struct stat named, standard;

	return !strcmp(path, "-") ||
	       (!stat(path, &named) && !fstat(STDOUT_FILENO, &standard) &&
		named.st_dev == standard.st_dev && named.st_ino == standard.st_ino);
}

bool replacement_is_stream(const char *path)
{
	struct stat status;

	return is_standard_output(path) ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* Beside the file that any links lead to, since a rename stays on one file system. */
static int open_draft(struct replacement *out, const char *path)
{
	struct text draft = {0};
	struct stat status;
	const char *slash;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return -EISDIR;
	if (access(path, W_OK) && errno != ENOENT)
		return -errno;
	out->final = realpath(path, NULL);
	if (!out->final)
		out->final = memory_string(path, strlen(path));
	slash = strrchr(out->final, '/');
	text_append(&draft, out->final, slash ? slash + 1 - out->final : 0);
	text_add(&draft, ".culens-XXXXXX");
	out->fd = mkostemp(text_string(&draft), O_CLOEXEC);
	if (out->fd < 0) {
		int code = errno;

		text_free(&draft);
		return -code;
	}
	out->draft = draft.bytes;
	remove_draft_on_signals(out->draft);
	return 0;
}

int replacement_open(struct replacement *out, const char *path, struct error *err)
{
	int rc = strcmp(path, "-") != 0 ? spare_recording(path, err) : 0;

	*out = (struct replacement){.name = path, .fd = -1};
	if (rc < 0)
		return rc;
	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	if (replacement_is_stream(path)) {
		out->fd = is_standard_output(path) ? dup(STDOUT_FILENO)
						   : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		rc = out->fd < 0 ? -errno : 0;
	} else {
		rc = open_draft(out, path);
	}
	if (rc == 0)
		return 0;
	replacement_discard(out);
	return error_set(err, -rc, "cannot write '%s'", path);
}

static void forget_draft(struct replacement *replacement)
{
	unfinished_draft = NULL;
	free(replacement->draft);
	replacement->draft = NULL;
}

int replacement_commit(struct replacement *replacement, struct error *err)
{
	int rc = 0;

	/* A network file system may tell of a full disk only now. */
	if (replacement->draft && ((fsync(replacement->fd) && errno != EINVAL) ||
				   rename(replacement->draft, replacement->final)))
		rc = error_set(err, errno, "cannot write '%s'", replacement->name);
	else
		forget_draft(replacement);
	replacement_discard(replacement);
	return rc;
}

void replacement_discard(struct replacement *replacement)
{
	if (replacement->draft)
		unlink(replacement->draft);
	forget_draft(replacement);
	if (replacement->fd >= 0)
		close(replacement->fd);
	free(replacement->final);
}
