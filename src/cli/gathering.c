#include "cli/gathering.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/paths.h"
#include "format/reader.h"
#include "recorder/fate.h"

/* For all of them together. Debug information can take seconds to read. */
#define PATIENCE (20 * SECOND)
#define PAUSE (10 * MILLISECOND)

bool path_is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static int is_recording(const struct dirent *entry)
{
	size_t length = strlen(entry->d_name);

	return length >= strlen(PATH_SUFFIX) &&
	       !strcmp(entry->d_name + length - strlen(PATH_SUFFIX), PATH_SUFFIX);
}

int paths_add(struct paths *paths, const char *path, struct error *err)
{
	struct dirent **entries;
	int count;

	if (!path_is_folder(path)) {
		*list_push(&paths->list) = memory_string(path, strlen(path));
		return 0;
	}
	count = scandir(path, &entries, is_recording, versionsort);
	if (count < 0)
		return error_set(err, errno, "cannot list '%s'", path);
	for (int i = 0; i < count; i++) {
		struct text whole = {0};

		text_format(&whole, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
			    entries[i]->d_name);
		*list_push(&paths->list) = text_string(&whole);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

void paths_free(struct paths *paths)
{
	while (paths->list.count)
		free(paths->list.items[--paths->list.count]);
	free(paths->list.items);
	*paths = (struct paths){0};
}

static void see_if_guest_left(void *has_left, const struct event *event, size_t one)
{
	const struct record *record = event->record;
	char host[HOST_NAME_MAX + 1] = "";
	struct outcome unused;
	enum fate fate;

	(void)one;
	if (record->kind != RECORD_COMMAND || !record->tid || gethostname(host, sizeof(host) - 1) ||
	    strcmp(host, (const char *)record->payload) != 0)
		return;
	fate = fate_of((pid_t)record->tid, -1, &unused);
	*(bool *)has_left = fate == FATE_ENDED || fate == FATE_EXITING;
}

static bool guest_has_left(const char *path)
{
	struct reader *reader = NULL;
	bool has_left = false;
	struct error unused;

	if (reader_create(path, &reader, &unused) == 0)
		reader_next(reader, (struct event_sink){see_if_guest_left, &has_left});
	reader_destroy(reader);
	return has_left;
}

static bool is_being_written(int fd)
{
	return flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

static void await_recorder(const char *path, int64_t deadline)
{
	struct stat status;
	int fd = !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC)
								 : -1;

	if (fd < 0)
		return;
	if (is_being_written(fd) && guest_has_left(path))
		while (is_being_written(fd) && clock_ns(CLOCK_MONOTONIC) < deadline)
			clock_sleep(PAUSE);
	close(fd);
}

int gather_recordings(struct parsed *parsed, struct error *err)
{
	static struct paths kept;
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE;
	int rc = 0;

	paths_free(&kept);
	for (size_t i = 0; i < parsed->files.count && rc == 0; i++) {
		const char *word = parsed->files.items[i];
		size_t before = kept.list.count;
		struct paths first = {0};

		paths_add(&first, word, err);
		for (size_t j = 0; j < first.list.count; j++)
			await_recorder(first.list.items[j], deadline);
		paths_free(&first);
		/* Anew, since a process that never used CUDA leaves no file. */
		rc = paths_add(&kept, word, err);
		if (rc == 0 && kept.list.count == before)
			rc = error_explain(err, ENOENT,
					   "the folder '%s' has no recording in it (*.culens)",
					   word);
	}
	parsed->files.count = 0;
	for (size_t i = 0; i < kept.list.count; i++)
		*list_push(&parsed->files) = kept.list.items[i];
	return rc;
}
