#include "base/planted.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* As the kernel. */
#define MOST_LINKS 40

/* Cuts a path down to its folder, with the slash. */
static void keep_folder(struct text *path)
{
	while (path->length && path->bytes[path->length - 1] != '/')
		path->length--;
	text_string(path);
}

static bool is_planted(const struct stat *entry, const char *folder)
{
	struct stat parent;

	return entry->st_uid && entry->st_uid != geteuid() &&
	       !stat(*folder ? folder : ".", &parent) && parent.st_mode & (S_IWGRP | S_IWOTH) &&
	       entry->st_uid != parent.st_uid;
}

int refuse_planted(const char *path, struct error *err)
{
	struct text at = {0};
	struct stat entry, proc = {0};
	int rc = 0;

	/* A link there, as behind /dev/stdout, leads to a file that the caller has opened for us.
	 */
	lstat("/proc/self", &proc);
	text_add(&at, path);
	for (int links = 0; links < MOST_LINKS && !lstat(text_string(&at), &entry); links++) {
		char target[PATH_MAX];
		ssize_t length = readlink(at.bytes, target, sizeof(target));

		keep_folder(&at);
		if (is_planted(&entry, at.bytes))
			rc = error_explain(
				err, EPERM,
				"'%s' %s another user's, in a folder that others can write to: choose another name",
				path, links ? "leads to what is" : "is");
		if (rc < 0 || length <= 0 || entry.st_dev == proc.st_dev)
			break;
		if (target[0] == '/')
			at.length = 0;
		text_append(&at, target, length);
	}
	text_free(&at);
	return rc;
}
