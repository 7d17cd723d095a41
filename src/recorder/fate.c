#include "recorder/fate.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/proc.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* From linux/pidfd.h of 6.15, which keeps a status for as long as a descriptor is open. */
struct pidfd_answer {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t exit_code;
};

#define PIDFD_ASK _IOWR(0xff, 11, struct pidfd_answer)
#define PIDFD_HAS_EXIT_CODE 8

/* Fields of /proc/PID/stat, as proc(5) numbers them, and PF_EXITING. */
#define STATE_FIELD 3
#define FLAGS_FIELD 9
#define THREADS_FIELD 20
#define EXIT_CODE_FIELD 52
#define FLAG_EXITING 4
#define STAT_SIZE 2048

int fate_watch(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static struct outcome decode(int status)
{
	return WIFSIGNALED(status) ? (struct outcome){ENDING_KILLED, WTERMSIG(status)}
				   : (struct outcome){ENDING_EXITED, WEXITSTATUS(status)};
}

static unsigned long field(const char *state, int number)
{
	for (int at = STATE_FIELD; state && at < number; at++)
		state = strchr(state + 1, ' ');
	return state ? strtoul(state, NULL, 10) : 0;
}

/* The fields from the state on, or NULL. */
static const char *read_stat(pid_t pid, char line[STAT_SIZE])
{
	char path[PROC_PATH_SIZE];
	const char *name_end;

	proc_read(proc_path(path, pid, "stat"), line, STAT_SIZE);
	name_end = strrchr(line, ')');
	return name_end && name_end[1] ? name_end + 2 : NULL;
}

static bool is_reaped(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static bool is_zombie(const char *state)
{
	return *state == 'Z' || *state == 'X';
}

static enum fate fate_of_thread(const char *state)
{
	if (!state || is_zombie(state) || field(state, FLAGS_FIELD) & FLAG_EXITING)
		return FATE_EXITING;
	return *state == 'T' ? FATE_STOPPED : FATE_RUNNING;
}

/* The first thread has ended, so any other that has not speaks for the process. */
static enum fate fate_of_other_threads(pid_t pid)
{
	char path[PROC_PATH_SIZE], line[STAT_SIZE];
	DIR *threads = opendir(proc_path(path, pid, "task"));
	enum fate fate = FATE_EXITING;

	for (struct dirent *thread; threads && fate == FATE_EXITING && (thread = readdir(threads));)
		fate = fate_of_thread(read_stat((pid_t)strtol(thread->d_name, NULL, 10), line));
	if (threads)
		closedir(threads);
	return fate;
}

/* `state` is NULL unless it is that of the zombie. */
static struct outcome outcome_of(int watch, const char *state)
{
	struct pidfd_answer answer = {.mask = PIDFD_HAS_EXIT_CODE};

	if (watch >= 0 && !ioctl(watch, PIDFD_ASK, &answer) && answer.mask & PIDFD_HAS_EXIT_CODE)
		return decode(answer.exit_code);
	/* 0 is also what the kernel shows where it will not tell. */
	if (field(state, EXIT_CODE_FIELD))
		return decode((int)field(state, EXIT_CODE_FIELD));
	return (struct outcome){ENDING_UNKNOWN, 0};
}

static bool watch_has_fired(int watch)
{
	return watch >= 0 && poll(&(struct pollfd){watch, POLLIN, 0}, 1, 0) > 0;
}

enum fate fate_of(pid_t pid, int watch, struct outcome *outcome)
{
	char line[STAT_SIZE];
	const char *state;
	bool has_ended;

	if (!outcome && watch >= 0)
		return watch_has_fired(watch) ? FATE_ENDED : FATE_RUNNING;
	state = read_stat(pid, line);
	/* Asked second, since by then the pid may have been another's. */
	has_ended = watch_has_fired(watch) ||
		    (state ? is_zombie(state) && field(state, THREADS_FIELD) <= 1 : is_reaped(pid));
	if (outcome)
		*outcome = has_ended ? outcome_of(watch, state && is_zombie(state) ? state : NULL)
				     : (struct outcome){ENDING_UNKNOWN, 0};
	if (has_ended)
		return FATE_ENDED;
	if (!state)
		return FATE_RUNNING;
	return is_zombie(state) ? fate_of_other_threads(pid) : fate_of_thread(state);
}
