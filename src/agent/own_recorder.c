#include "agent/own_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/prefix.h"
#include "format/channel.h"

#define STACK_SIZE (64 * KIB)
#define PATIENCE_MS 30000
#define MAX_VARIABLES 4096

/* Those that `culens env` set, as they were at load: "NAME=VALUE", each with its NUL. */
static char kept[4 * PATH_MAX];
static const char *program, *output;

/* On pages of its own, since the calling thread's stack may be small. */
struct launch {
	char *words[6], *variables[MAX_VARIABLES + 1];
	char pid[16];
	int answer; /* A pipe's writing end. */
	int error;
	_Alignas(16) char stacks[2][STACK_SIZE];
};

/* At load, since the program may clear its environment. Another constructor may come first. */
__attribute__((constructor)) static void keep_variables(void)
{
	char *end = kept;

	if (kept[0])
		return;
	for (char **variable = environ; variable && *variable; variable++) {
		if (!starts_with(*variable, CHANNEL_ENV_PREFIX) ||
		    strlen(*variable) + 2 > (size_t)(kept + sizeof(kept) - end))
			continue;
		if (starts_with(*variable, CHANNEL_PROGRAM_VARIABLE "="))
			program = end + sizeof(CHANNEL_PROGRAM_VARIABLE);
		if (starts_with(*variable, CHANNEL_OUTPUT_VARIABLE "="))
			output = end + sizeof(CHANNEL_OUTPUT_VARIABLE);
		end = stpcpy(end, *variable) + 1;
	}
}

/* With --host, a culens that reads the folder would else record itself into it. */
static bool is_culens_itself(void)
{
	struct stat own, named;

	return !stat("/proc/self/exe", &own) && !stat(program, &named) &&
	       own.st_ino == named.st_ino && own.st_dev == named.st_dev;
}

bool own_recorder_is_wanted(void)
{
	keep_variables();
	return program && *program && output && *output && !is_culens_itself();
}

/* These two share the program's memory, so they call nothing that another preload may have. */
static int become_recorder(void *context)
{
	struct launch *launch = context;

	/* A session of its own: it must outlive a signal to the program's group. */
	syscall(SYS_setsid);
	if (launch->answer == STDOUT_FILENO)
		syscall(SYS_fcntl, STDOUT_FILENO, F_SETFD, 0);
	else
		syscall(SYS_dup3, launch->answer, STDOUT_FILENO, 0);
	syscall(SYS_execve, program, launch->words, launch->variables);
	launch->error = errno;
	return 127;
}

/* An exec would make this one's end raise SIGCHLD, so it only makes the recorder an orphan. */
static int start_orphan(void *context)
{
	struct launch *launch = context;

	if (clone(become_recorder, launch->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
		  launch) < 0)
		launch->error = errno;
	return 0;
}

static void describe(struct launch *launch)
{
	char *const words[] = {"culens",    "env",	    CHANNEL_SERVE_WORD,
			       launch->pid, (char *)output, NULL};
	size_t count = 0;

	snprintf(launch->pid, sizeof(launch->pid), "%d", getpid());
	memcpy(launch->words, words, sizeof(words));
	for (char *variable = kept; *variable; variable += strlen(variable) + 1)
		launch->variables[count++] = variable;
	/* With the agent, the recorder would start one of its own. */
	for (char **variable = environ; variable && *variable && count < MAX_VARIABLES; variable++)
		if (!starts_with(*variable, "LD_PRELOAD=") &&
		    !starts_with(*variable, CHANNEL_ENV_PREFIX))
			launch->variables[count++] = *variable;
}

/* Returns 0 or errno. */
static int spawn(int answer)
{
	struct launch *launch = mmap(NULL, sizeof(*launch), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	int error, is_subreaper = 0;
	pid_t child;

	if (launch == MAP_FAILED)
		return errno;
	describe(launch);
	launch->answer = answer;
	/* The orphan would come back to it, and each might then wait for the other. */
	if (!prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) && is_subreaper)
		prctl(PR_SET_CHILD_SUBREAPER, 0);
	/* With no signal at its end, the program's wait() does not see it either. */
	child = clone(start_orphan, launch->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
	error = child < 0 ? errno : launch->error;
	if (child > 0)
		waitpid(child, NULL, __WCLONE);
	if (is_subreaper)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	munmap(launch, sizeof(*launch));
	return error;
}

bool own_recorder_start(char *folder, size_t size)
{
	int ends[2] = {-1, -1}, error = pipe2(ends, O_CLOEXEC) ? errno : spawn(ends[1]);
	ssize_t got = 0;

	if (ends[1] >= 0)
		close(ends[1]);
	if (!error && poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PATIENCE_MS) == 0)
		error = ETIMEDOUT;
	/* It comes in one write. A recorder that fails writes none, and tells why itself. */
	if (!error)
		got = read(ends[0], folder, size);
	if (ends[0] >= 0)
		close(ends[0]);
	errno = error;
	if (error)
		dprintf(STDERR_FILENO, "culens: process %d is not traced: cannot start %s: %m\n",
			getpid(), program);
	return got > 1 && !folder[got - 1];
}
