#include "cli/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/globs.h"
#include "cli/cli.h"
#include "cli/paths.h"
#include "views/ranks.h"

#define MOST_NAMESAKES 100000
#define CLAIM_SUFFIX ".claim"
/* Of a variable that differs among the ranks of a host. */
#define RANK_PATTERNS "*%q{*RANK*}*\0*%q{SLURM_PROCID}*\0*%q{SLURM_LOCALID}*\0*%q{*LOCAL_ID}*\0"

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

static bool names_its_rank(const char *pattern)
{
	return globs_match(RANK_PATTERNS, pattern);
}

void naming_add_rank(const char *pattern, char **path)
{
	struct rank rank = rank_from_environment();
	char *shared = *path;

	if (!rank_is_known(&rank) || names_its_rank(pattern) || strstr(pattern, "%p") ||
	    is_special(shared))
		return;
	*path = with_insertion(shared, "rank", rank.number);
	free(shared);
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
	bool is_free = fd >= 0 || errno != EEXIST;
	struct stat unused;

	free(claim);
	claimed = fd >= 0;
	if (claimed)
		close(fd);
	if (is_free && lstat(path, &unused))
		return true;
	naming_release(path);
	return false;
}

static int claim_a_new_name(char **path, struct error *err)
{
	char *first = *path;

	if (try_to_claim(first))
		return 0;
	for (unsigned number = 2; number <= MOST_NAMESAKES; number++) {
		*path = with_insertion(first, "", number);
		if (try_to_claim(*path)) {
			free(first);
			return 0;
		}
		free(*path);
	}
	*path = first;
	return error_explain(err, EEXIST, "'%s' is taken, and so are %d numbered names like it",
			     first, MOST_NAMESAKES);
}

static char *default_pattern(const char *command, const struct rank *rank)
{
	char *stem = path_default_stem(command), *job = path_default_stem(rank->job);
	struct text pattern = {0};

	text_add(&pattern, stem);
	if (rank->launcher && !rank->is_doubtful) {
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

static bool is_being_written(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool is_locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return is_locked;
}

/* Only a name that the user has spelt out takes the place of an earlier file, which becomes .old.
 */
static bool may_replace(const char *pattern, const char *path, const struct rank *rank)
{
	if (is_special(path))
		return true;
	if (!pattern || strstr(pattern, "%p") || (rank->launcher && rank->restart))
		return false;
	return !rank_is_known(rank) || (names_its_rank(pattern) && !is_being_written(path));
}

int naming_choose(const char *pattern, const char *command, bool is_guest, char **out,
		  struct error *err)
{
	struct rank rank = rank_from_environment();
	char *usual = default_pattern(command, &rank);
	int rc = path_expand(pattern ? pattern : usual, getpid(), out, err);

	free(usual);
	if (rc < 0)
		return rc;
	if (pattern && !is_guest)
		naming_add_rank(pattern, out);
	return !is_guest && may_replace(pattern, *out, &rank) ? 0 : claim_a_new_name(out, err);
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
