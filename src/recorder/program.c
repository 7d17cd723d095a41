#include "recorder/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/text.h"
#include "format/channel.h"

#define PRELOAD_SEPARATORS ": "

void program_take_signals(struct inheritance *inheritance, sigset_t *taken)
{
	sigfillset(taken);
	sigprocmask(SIG_BLOCK, taken, &inheritance->blocked);
	/* While SIGCHLD is ignored, no status can be collected. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
}

/* The agent goes first, so that it sees what the program asks of the user's own preloads. */
static void add_preload(const char *agent, const char *folder)
{
	const char *file_name = strrchr(agent, '/'), *user = getenv("LD_PRELOAD");
	struct text list = {0};

	/* LD_PRELOAD has no quoting. */
	if (strpbrk(agent, PRELOAD_SEPARATORS "$")) {
		text_format(&list, "%s%s", folder, file_name);
		if (symlink(agent, text_string(&list)))
			list.length = 0;
	}
	if (!list.length)
		text_add(&list, agent);
	while (user && *(user += strspn(user, PRELOAD_SEPARATORS))) {
		size_t length = strcspn(user, PRELOAD_SEPARATORS), tail = strlen(file_name);

		/* Under another culens, two agents would record each call twice. */
		if (length < tail || strncmp(user + length - tail, file_name, tail) != 0)
			text_format(&list, ":%.*s", (int)length, user);
		user += length;
	}
	setenv("LD_PRELOAD", text_string(&list), 1);
	text_free(&list);
}

/* A program built with AddressSanitizer otherwise refuses to start behind any preload. */
static void excuse_preload_to_asan(void)
{
	const char *user = getenv("ASAN_OPTIONS");
	struct text options = {0};

	text_format(&options, "verify_asan_link_order=0%s%s", user ? ":" : "", user ? user : "");
	setenv("ASAN_OPTIONS", text_string(&options), 1);
	text_free(&options);
}

static _Noreturn void become(char *const *command, const char *agent, const char *folder,
			     const struct inheritance *inheritance, int report)
{
	add_preload(agent, folder);
	excuse_preload_to_asan();
	setenv(CHANNEL_VARIABLE, folder, 1);
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
	execvp(command[0], command);
	_exit(write(report, &errno, sizeof(errno)) < 0 ? 125 : 127);
}

int program_start(char *const *command, const char *agent, const char *folder,
		  const struct inheritance *inheritance, pid_t *pid, bool *exec_failed,
		  struct error *err)
{
	int report[2], error = 0;

	if (pipe2(report, O_CLOEXEC))
		return error_set(err, errno, "cannot start '%s'", command[0]);
	*pid = fork();
	if (*pid == 0)
		become(command, agent, folder, inheritance, report[1]);
	if (*pid < 0)
		error = errno;
	close(report[1]);
	*exec_failed = *pid > 0 && read(report[0], &error, sizeof(error)) == sizeof(error);
	close(report[0]);
	if (*exec_failed)
		waitpid(*pid, NULL, 0);
	return error ? error_set(err, error, "cannot run '%s'", command[0]) : 0;
}

void program_release_descriptors(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	DIR *descriptors = opendir("/proc/self/fd");

	for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	if (descriptors)
		closedir(descriptors);
	if (null >= 0) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
		close(null);
	}
}
