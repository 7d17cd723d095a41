#include "cli/doctor/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "cli/cli.h"
#include "format/channel.h"
#include "probe/probe.h"

#define MAX_OUTPUT MIB
#define MAX_LINE 400
#define POLL_MS 5

static _Noreturn void become(const char *const *command, int output)
{
	/* Its own group can be killed whole, but no longer gets the terminal's interrupt. */
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	/* Else a culens that records this shell would record the doctor's own tests. */
	unsetenv(CHANNEL_VARIABLE);
	unsetenv(CHANNEL_OUTPUT_VARIABLE);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	execvp(command[0], (char *const *)command);
	dprintf(STDERR_FILENO, "cannot run '%s': %s\n", command[0], strerror(errno));
	_exit(STATUS_CANNOT_RUN);
}

/* Returns whether there was anything. */
static bool take_output(struct child *child, int fd, int wait_ms)
{
	char bytes[64 * KIB];
	ssize_t size = 0;

	if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, wait_ms) > 0) {
		size = read(fd, bytes, sizeof(bytes));
		if (size <= 0)
			clock_sleep(wait_ms * MILLISECOND);
	}
	for (ssize_t i = 0; i < size && child->output.length < MAX_OUTPUT; i++)
		text_char(&child->output, (char)(bytes[i] ? bytes[i] : '?'));
	return size > 0;
}

/* The end of the pipe says nothing, since a daemon may have inherited it. */
static void await(struct child *child, pid_t pid, int fd, uint64_t timeout_ns)
{
	int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	int status = 0;

	while (!waitpid(pid, &status, WNOHANG)) {
		if ((uint64_t)(clock_ns(CLOCK_MONOTONIC) - began_ns) > timeout_ns) {
			/* It is not waited for: one that is stuck in the kernel would never end. */
			kill(-pid, SIGKILL);
			snprintf(child->trouble, sizeof(child->trouble), "did not answer in %g s",
				 (double)timeout_ns / SECOND);
			break;
		}
		take_output(child, fd, POLL_MS);
	}
	while (child->output.length < MAX_OUTPUT && take_output(child, fd, 0))
		continue;
	if (WIFSIGNALED(status))
		snprintf(child->trouble, sizeof(child->trouble), "crashed (%s)",
			 strsignal(WTERMSIG(status)));
	else if (status)
		snprintf(child->trouble, sizeof(child->trouble), "ended with status %d",
			 WEXITSTATUS(status));
}

struct child child_run(const char *const *command, uint64_t timeout_ns)
{
	struct child child = {0};
	int ends[2] = {-1, -1};
	pid_t pid;

	/* While it is ignored, no status can be collected. */
	signal(SIGCHLD, SIG_DFL);
	pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (pid == 0)
		become(command, ends[1]);
	if (pid < 0)
		snprintf(child.trouble, sizeof(child.trouble), "could not start (%s)",
			 strerror(errno));
	else
		setpgid(pid, pid);
	close(ends[1]);
	if (pid > 0)
		await(&child, pid, ends[0], timeout_ns);
	close(ends[0]);
	return child;
}

static const char *keep_line(struct child *child, const char *line, size_t limit)
{
	char *copy = memory_string(line, LEAST(strcspn(line, "\n"), limit));

	*list_push(&child->kept) = copy;
	return copy;
}

const char *child_fact(struct child *child, const char *key, size_t nth)
{
	const char *at = text_string(&child->output);

	while ((at = strstr(at, FACT_MARK))) {
		at += strlen(FACT_MARK);
		if (starts_with(at, key) && at[strlen(key)] == '=' && !nth--)
			return keep_line(child, at + strlen(key) + 1, MAX_OUTPUT);
	}
	return NULL;
}

bool child_wrote(struct child *child, const char *part)
{
	return strstr(text_string(&child->output), part);
}

const char *child_last_words(struct child *child)
{
	const char *last = "";

	for (const char *at = text_string(&child->output); *(at += strspn(at, "\n"));
	     at += strcspn(at, "\n"))
		if (!starts_with(at, FACT_MARK) && *at != '{')
			last = at;
	return keep_line(child, last, MAX_LINE);
}

void child_free(struct child *child)
{
	for (size_t i = 0; i < child->kept.count; i++)
		free(child->kept.items[i]);
	free(child->kept.items);
	text_free(&child->output);
}
