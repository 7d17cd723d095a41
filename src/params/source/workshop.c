#include "params/source/workshop.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/prefix.h"
#include "symbols/path.h"

#define LONGEST_LOG MIB

int workshop_open(struct workshop *workshop, const struct held_signals *signals, struct error *err)
{
	const char *parent = getenv("TMPDIR");
	char *folder;

	*workshop = (struct workshop){.signals = signals};
	parent = parent && *parent ? parent : "/tmp";
	folder = path_join(parent, "culens-params-XXXXXX");
	if (!mkdtemp(folder)) {
		int rc = error_set(err, errno, "cannot make a folder in '%s'", parent);

		free(folder);
		return rc;
	}
	workshop->folder = folder;
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	remove(path);
	return 0;
}

void workshop_close(struct workshop *workshop)
{
	if (workshop->folder)
		nftw(workshop->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(workshop->folder);
	text_free(&workshop->log);
	arena_free(&workshop->arena);
}

char *workshop_path(struct workshop *workshop, const char *name)
{
	return arena_format(&workshop->arena, "%s/%s", workshop->folder, name);
}

char *workshop_find(struct workshop *workshop, const char *pattern)
{
	DIR *folder = opendir(workshop->folder);
	char *path = NULL;

	for (struct dirent *entry; folder && !path && (entry = readdir(folder));)
		if (!fnmatch(pattern, entry->d_name, 0))
			path = workshop_path(workshop, entry->d_name);
	if (folder)
		closedir(folder);
	return path;
}

int workshop_write(const char *path, const char *contents, struct error *err)
{
	FILE *file = fopen(path, "we");
	bool written = file && fputs(contents, file) >= 0;

	if ((file && fclose(file)) || !written)
		return error_set(err, errno, "cannot write '%s'", path);
	return 0;
}

bool workshop_read(const char *path, struct text *bytes)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	for (size_t size; (size = fread(text_room(bytes, MIB), 1, MIB, file));)
		bytes->length += size;
	fclose(file);
	return true;
}

/* Its own temporary files go into the folder, and its messages are in English. */
static char **environment_for(struct workshop *workshop)
{
	size_t count = 0;
	char **made;

	while (environ[count])
		count++;
	made = arena_take(&workshop->arena, count + 3, sizeof(*made));
	made[0] = arena_format(&workshop->arena, "TMPDIR=%s", workshop->folder);
	made[1] = "LC_ALL=C";
	count = 2;
	for (char **variable = environ; *variable; variable++)
		if (!starts_with(*variable, "TMPDIR=") && !starts_with(*variable, "LC_ALL="))
			made[count++] = *variable;
	return made;
}

/* In a group of its own, so that all that it starts can be ended. Returns 0 or an errno. */
static int spawn(struct workshop *workshop, char *const *command, int output, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &workshop->signals->blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	error = posix_spawnp(pid, command[0], &actions, &attributes, command,
			     environment_for(workshop));
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* Until every process has closed it, after which none can write to the folder. */
static bool read_log(struct workshop *workshop, int input, pid_t group)
{
	struct pollfd waits[] = {{input, POLLIN, 0}, {workshop->signals->waiting, POLLIN, 0}};
	bool interrupted = false;
	char block[4 * KIB];

	for (ssize_t size = 1; size > 0;) {
		if (poll(waits, interrupted ? 1 : 2, -1) < 0)
			continue;
		if (!interrupted && waits[1].revents) {
			interrupted = true;
			kill(-group, SIGKILL);
		}
		if (!waits[0].revents)
			continue;
		size = read(input, block, sizeof(block));
		if (size > 0 && workshop->log.length < LONGEST_LOG)
			text_append(&workshop->log, block, size);
	}
	return !interrupted;
}

int workshop_run(struct workshop *workshop, char *const *command, struct error *err)
{
	int ends[2], error, status = 0;
	bool finished;
	pid_t pid;

	workshop->log.length = 0;
	if (pipe2(ends, O_CLOEXEC))
		return error_set(err, errno, "cannot run '%s'", command[0]);
	error = spawn(workshop, command, ends[1], &pid);
	close(ends[1]);
	finished = !error && read_log(workshop, ends[0], pid);
	close(ends[0]);
	if (error)
		return error_set(err, error, "cannot run '%s'", command[0]);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (!finished)
		return error_set(err, EINTR, "'%s' was stopped", command[0]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
