#include "agent/own_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/prefix.h"
#include "format/channel.h"

#define STACK_SIZE (64 * KIB)
#define PATIENCE_MS 30000
#define MAX_VARIABLES 4096

static char program[PATH_MAX], output[PATH_MAX];

/* On pages of its own, since the calling thread's stack may be small. */
struct launch {
	char *words[6], *variables[MAX_VARIABLES + 1];
	char pid[16];
	int answer; /* A pipe's writing end. */
	int error;
	_Alignas(16) char stacks[2][STACK_SIZE];
};

static void keep_variable(char kept[PATH_MAX], const char *name)
{
	const char *value = getenv(name);

	if (!kept[0] && value && strlen(value) < PATH_MAX)
		memcpy(kept, value, strlen(value) + 1);
}

/* At load, as for the channel's variable. */
__attribute__((constructor)) static void keep_variables(void)
{
	keep_variable(program, CHANNEL_PROGRAM_VARIABLE);
	keep_variable(output, CHANNEL_OUTPUT_VARIABLE);
}

bool own_recorder_is_wanted(void)
{
	keep_variables();
	return program[0] && output[0];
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
	char *const words[] = {"culens", "env", CHANNEL_SERVE_WORD, launch->pid, output, NULL};
	size_t count = 0;

	snprintf(launch->pid, sizeof(launch->pid), "%d", getpid());
	memcpy(launch->words, words, sizeof(words));
	/* With the agent, the recorder would start one of its own. */
	for (char **variable = environ; variable && *variable && count < MAX_VARIABLES; variable++)
		if (!starts_with(*variable, "LD_PRELOAD="))
			launch->variables[count++] = *variable;
}

/* Returns 0 or errno. */
static int spawn(int answer)
{
	struct launch *launch = mmap(NULL, sizeof(*launch), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	pid_t child;
	int error;

	if (launch == MAP_FAILED)
		return errno;
	describe(launch);
	launch->answer = answer;
	/* With no signal at its end, the program's wait() does not see it either. */
	child = clone(start_orphan, launch->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
	error = child < 0 ? errno : launch->error;
	if (child > 0)
		waitpid(child, NULL, __WCLONE);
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
	/* It is written at once. A recorder that fails writes nothing here, and tells why itself.
	 */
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
