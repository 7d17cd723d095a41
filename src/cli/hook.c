#include "cli/hook.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/signals.h"
#include "cli/cli.h"
#include "views/names.h"

#define MAX_WAITING 32
/* As closing_ns: long past. */
#define INTERRUPTED 1
#define PAUSE (2 * MILLISECOND)

struct hook {
	const struct hook_options *options;
	bool started;
	pthread_t thread;
	bool has_complained;
	_Atomic int64_t closing_ns; /* When all must be over; 0 while the program runs. */
	_Atomic uint64_t left_out;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST(struct text) waiting;
};

struct hook *hook_create(const struct hook_options *options)
{
	struct hook *hook = memory_zeroed(1, sizeof(*hook));

	hook->options = options;
	pthread_mutex_init(&hook->lock, NULL);
	pthread_cond_init(&hook->changed, NULL);
	return hook;
}

/*
 * Standard output is the program's, so the command's goes to standard error. It gets a process
 * group, so that all of a pipeline can be ended. Returns 0 or an errno.
 */
static int spawn(const char *command, int input, pid_t *pid)
{
	char *const words[] = {"sh", "-c", (char *)command, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error;

	sigemptyset(&none);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	error = posix_spawn(pid, "/bin/sh", &actions, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* A file and not a pipe, so that it does not matter whether the command reads. */
static int start(const char *command, struct text *input, pid_t *pid)
{
	int fd = memfd_create("failure.json", MFD_CLOEXEC);
	int error = fd < 0 ? errno : -text_flush(input, fd);

	if (!error && !lseek(fd, 0, SEEK_SET))
		error = spawn(command, fd, pid);
	if (fd >= 0)
		close(fd);
	return error;
}

static bool is_closed(const struct hook *hook)
{
	return hook->closing_ns && clock_ns(CLOCK_MONOTONIC) >= hook->closing_ns;
}

static int64_t timeout_from_now(const struct hook *hook)
{
	return clock_ns(CLOCK_MONOTONIC) + (int64_t)LEAST(hook->options->timeout_ns, INT64_MAX / 2);
}

/* Says in `trouble` what went wrong, if anything. */
static void await(const struct hook *hook, pid_t pid, struct text *trouble)
{
	int64_t deadline = timeout_from_now(hook);
	int status = 0;

	while (!waitpid(pid, &status, WNOHANG)) {
		if (clock_ns(CLOCK_MONOTONIC) >= deadline || is_closed(hook)) {
			kill(-pid, SIGKILL);
			waitpid(pid, NULL, 0);
			if (hook->closing_ns != INTERRUPTED)
				text_add(trouble, "ran past --hook-timeout, and was killed");
			return;
		}
		clock_sleep(PAUSE);
	}
	/* `culens params --layout -` says by this status that a kernel is over its limit. */
	if (WIFEXITED(status) && WEXITSTATUS(status) > 1) {
		name_ending(trouble, ENDING_EXITED, WEXITSTATUS(status));
	} else if (WIFSIGNALED(status)) {
		text_add(trouble, "was ");
		name_ending(trouble, ENDING_KILLED, WTERMSIG(status));
	}
}

static void run_once(struct hook *hook, struct text *input)
{
	struct text trouble = {0};
	pid_t pid = 0;
	int error = start(hook->options->command, input, &pid);

	if (error || !pid)
		text_format(&trouble, "could not be started: %s", strerror(error));
	else
		await(hook, pid, &trouble);
	if (trouble.length && !hook->has_complained)
		complain("the command of --on-failure %s", text_string(&trouble));
	hook->has_complained |= trouble.length != 0;
	text_free(&trouble);
}

static bool take_next(struct hook *hook, struct text *input)
{
	bool found;

	pthread_mutex_lock(&hook->lock);
	while (!hook->waiting.count && !hook->closing_ns)
		pthread_cond_wait(&hook->changed, &hook->lock);
	found = hook->waiting.count;
	if (found) {
		*input = hook->waiting.items[0];
		list_remove(&hook->waiting, 0);
	}
	pthread_mutex_unlock(&hook->lock);
	return found;
}

static void *work(void *context)
{
	struct hook *hook = context;

	for (struct text input; take_next(hook, &input); text_free(&input)) {
		if (is_closed(hook))
			hook->left_out++;
		else
			run_once(hook, &input);
	}
	return NULL;
}

void hook_run(struct hook *hook, const struct text *input)
{
	struct text copy = {0};

	if (!hook->started)
		hook->started = !pthread_create(&hook->thread, NULL, work, hook);
	pthread_mutex_lock(&hook->lock);
	if (hook->started && hook->waiting.count < MAX_WAITING) {
		text_append(&copy, input->bytes, input->length);
		*list_push(&hook->waiting) = copy;
	} else {
		hook->left_out++;
	}
	pthread_cond_signal(&hook->changed);
	pthread_mutex_unlock(&hook->lock);
}

/* A signal that would end culens ends the command first, which has a process group of its own. */
static void join(struct hook *hook)
{
	struct held_signals signals;

	signals_hold(&signals);
	while (pthread_tryjoin_np(hook->thread, NULL) == EBUSY) {
		if (signals_are_waiting(&signals))
			hook->closing_ns = INTERRUPTED;
		clock_sleep(PAUSE);
	}
	signals_release(&signals);
}

void hook_finish(struct hook *hook)
{
	if (hook->closing_ns)
		return;
	pthread_mutex_lock(&hook->lock);
	hook->closing_ns = timeout_from_now(hook);
	pthread_cond_signal(&hook->changed);
	pthread_mutex_unlock(&hook->lock);
	if (hook->started)
		join(hook);
	if (hook->left_out)
		complain("--on-failure was not run for %lu more, since its command was too slow",
			 hook->left_out);
}

void hook_destroy(struct hook *hook)
{
	if (!hook)
		return;
	hook_finish(hook);
	free(hook->waiting.items);
	free(hook);
}
