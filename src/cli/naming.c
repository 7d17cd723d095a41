#include "cli/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/globs.h"
#include "cli/cli.h"
#include "cli/paths.h"
#include "format/reader.h"
#include "views/ranks.h"

#define MOST_NAMESAKES 100000
#define CLAIM_SUFFIX ".claim"
#define CLAIM_PATIENCE (3 * SECOND)
#define RANK_PREFIX PREFIX "[rank "

/* A culens claims one path at most. */
static bool claimed;

/* Before its .culens, if it has that. */
static char *with_insertion(const char *path, const char *word, unsigned number)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	struct text out = {0};

	dot = dot && dot > name && !strcmp(dot, PATH_SUFFIX) ? dot : strchr(name, '\0');
	text_format(&out, "%.*s.%s%u%s", (int)(dot - path), path, word, number, dot);
	return text_string(&out);
}

/* A device or a pipe; or a link to a descriptor, as /dev/stderr is. */
static bool is_special(const char *path)
{
	struct stat status;

	return (!stat(path, &status) && !S_ISREG(status.st_mode)) ||
	       globs_match("/dev/std*\0/dev/fd/*\0/proc/*\0", path);
}

static char *claim_of(const char *path)
{
	struct text claim = {0};

	text_format(&claim, "%s" CLAIM_SUFFIX, path);
	return text_string(&claim);
}

void naming_release(const char *path)
{
	char *claim = path ? claim_of(path) : NULL;

	if (claim && claimed)
		unlink(claim);
	claimed = false;
	free(claim);
}

/*
 * Exclusive creation is the one lock that every shared file system has. Where nothing can be
 * created, the name will do: creating the recording then says what is wrong.
 */
static bool try_to_claim(const char *path)
{
	char *claim = claim_of(path);
	int fd = open(claim, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool is_ours = fd >= 0 || errno != EEXIST;

	free(claim);
	claimed = fd >= 0;
	if (claimed)
		close(fd);
	return is_ours;
}

static bool exists(const char *path)
{
	struct stat unused;

	return !lstat(path, &unused);
}

static bool claim_if_free(const char *path)
{
	if (try_to_claim(path) && !exists(path))
		return true;
	naming_release(path);
	return false;
}

static int claim_a_new_name(char **path, struct error *err)
{
	char *first = *path;

	if (claim_if_free(first))
		return 0;
	for (unsigned number = 2; number <= MOST_NAMESAKES; number++) {
		*path = with_insertion(first, "", number);
		if (claim_if_free(*path)) {
			free(first);
			return 0;
		}
		free(*path);
	}
	*path = first;
	return error_explain(err, EEXIST, "'%s' is taken, and so are %d numbered names like it",
			     first, MOST_NAMESAKES);
}

static char *default_pattern(const char *folder, const char *command, const struct rank *rank)
{
	char *stem = path_default_stem(command), *job = path_default_stem(rank->job);
	struct text pattern = {0};

	if (folder) {
		path_add_literally(&pattern, folder);
		text_char(&pattern, '/');
	}
	text_add(&pattern, stem);
	if (rank_is_known(rank)) {
		text_format(&pattern, "%s%.40s", *job ? ".job" : "", job);
		if (rank->restart)
			text_format(&pattern, ".restart%u", rank->restart);
		text_format(&pattern, ".rank%u", rank->number);
	}
	text_add(&pattern, ".%h.%p" PATH_SUFFIX);
	free(stem);
	free(job);
	return text_string(&pattern);
}

enum occupant {
	OCCUPANT_PAST, /* An earlier run of the same rank, or no recording at all. */
	OCCUPANT_RUNNING,
	OCCUPANT_OTHER_RANK,
};

/* A lock may not reach another host, but a file with no record yet has only just been made. */
static enum occupant occupant_of(const char *path, const struct rank *rank)
{
	enum occupant occupant = OCCUPANT_PAST;
	struct reader *reader;
	struct model *model;
	struct error unused;

	if (reader_create(path, &reader, &unused) < 0)
		return OCCUPANT_PAST;
	model = model_create(reader_tables(reader), (struct observer){0});
	reader_next(reader, model_sink(model));
	if (rank->launcher &&
	    (!model->host || (model->rank.launcher && model->rank.number != rank->number)))
		occupant = OCCUPANT_OTHER_RANK;
	else if (reader_is_growing(reader))
		occupant = OCCUPANT_RUNNING;
	model_destroy(model);
	reader_destroy(reader);
	return occupant;
}

/* Returns OCCUPANT_PAST with the claim held. One that is held for so long is a killed run's. */
static enum occupant claim_unless_occupied(const char *path, const struct rank *rank)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + CLAIM_PATIENCE;
	enum occupant occupant;

	while (!try_to_claim(path)) {
		occupant = occupant_of(path, rank);
		if (occupant != OCCUPANT_PAST)
			return occupant;
		if (clock_ns(CLOCK_MONOTONIC) > deadline) {
			claimed = true;
			break;
		}
		clock_sleep(CLAIM_PATIENCE / 100);
	}
	occupant = occupant_of(path, rank);
	if (occupant != OCCUPANT_PAST)
		naming_release(path);
	return occupant;
}

/* As .old it would push out the attempt before it, and `report` would pass it over. */
static void number_earlier_attempt(const char *path)
{
	bool is_done = !exists(path);

	for (unsigned number = 2; !is_done && number <= MOST_NAMESAKES; number++) {
		char *numbered = with_insertion(path, "", number);

		is_done = !exists(numbered);
		if (is_done)
			rename(path, numbered);
		free(numbered);
	}
}

/*
 * A script may expect the very name that it gave, so that stays, and an earlier run's file moves
 * aside. It changes only where it would cost another rank, or a job that is running, its recording.
 */
static int share_out(const char *pattern, const struct rank *rank, char **path, struct error *err)
{
	enum occupant occupant;
	char *given = *path;

	if (is_special(given) || !(rank_may_have_others(rank) || strstr(pattern, "%p")))
		return 0;
	occupant = claim_unless_occupied(given, rank);
	if (occupant == OCCUPANT_OTHER_RANK) {
		*path = with_insertion(given, "rank", rank->number);
		free(given);
		occupant = claim_unless_occupied(*path, rank);
	}
	if (occupant != OCCUPANT_PAST)
		return claim_a_new_name(path, err);
	if (rank->restart && rank_is_known(rank))
		number_earlier_attempt(*path);
	return 0;
}

int naming_choose(const char *pattern, const char *folder, const char *command, bool is_guest,
		  char **out, struct error *err)
{
	struct rank rank = rank_from_environment();
	char *usual = default_pattern(folder, command, &rank);
	int rc = path_expand(pattern ? pattern : usual, getpid(), out, err);

	free(usual);
	if (rc < 0)
		return rc;
	return pattern && !is_guest ? share_out(pattern, &rank, out, err)
				    : claim_a_new_name(out, err);
}

static bool has_lines_of_others(const char *path, const struct rank *rank)
{
	char start[16 * KIB] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_read = fd >= 0 && read(fd, start, sizeof(start) - 1) > 0;

	if (fd >= 0)
		close(fd);
	for (const char *at = start; is_read && (at = strstr(at, RANK_PREFIX)); at++)
		if (strtoul(at + strlen(RANK_PREFIX), NULL, 10) != rank->number)
			return true;
	return false;
}

int naming_open_log(const char *path, struct error *err)
{
	struct rank rank = rank_from_environment();
	int fd, rc;

	if (!rank_may_have_others(&rank) || is_special(path))
		return open_text_file(path, err);
	fd = append_to_text_file(path, err);
	if (fd < 0)
		return fd;
	if (!flock(fd, LOCK_EX | LOCK_NB) && !has_lines_of_others(path, &rank) &&
	    ftruncate(fd, 0)) {
		rc = error_set(err, errno, "cannot write '%s'", path);
		close(fd);
		return rc;
	}
	flock(fd, LOCK_SH);
	return fd;
}

void naming_prefix(char *prefix, size_t size, const struct model *model)
{
	struct text words = {0};
	struct rank_set ranks;

	if (!rank_is_known(&model->rank))
		return;
	ranks = ranks_of_model(model);
	rank_set_text(&words, &ranks);
	snprintf(prefix, size, PREFIX "[%.*s] ", (int)(size - sizeof(PREFIX "[] ")),
		 text_string(&words));
	text_free(&words);
	rank_set_free(&ranks);
}

void naming_record_launch(struct event_sink sink)
{
	union record_buffer *buffer = memory_zeroed(1, sizeof(*buffer));
	struct launch_variables variables;

	launch_variables_read(&variables);
	buffer->record.kind = RECORD_LAUNCH;
	record_set_text(buffer, variables.bytes, variables.size);
	if (variables.size)
		event_send(sink, &(struct event){.record = &buffer->record});
	free(buffer);
}
