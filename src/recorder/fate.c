#include "recorder/fate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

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
static const char *read_stat(pid_t pid, char *line, size_t size)
{
	const char *name_end;
	ssize_t got;
	int fd;

	snprintf(line, size, "/proc/%d/stat", pid);
	fd = open(line, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	got = read(fd, line, size - 1);
	close(fd);
	line[MOST(got, 0)] = '\0';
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

bool fate_is_over(pid_t pid, int watch)
{
	char line[STAT_SIZE];
	const char *state;

	if (watch >= 0)
		return poll(&(struct pollfd){watch, POLLIN, 0}, 1, 0) > 0;
	state = read_stat(pid, line, sizeof(line));
	return state ? is_zombie(state) && field(state, THREADS_FIELD) <= 1 : is_reaped(pid);
}

enum fate fate_of(pid_t pid, int watch, struct outcome *outcome)
{
	struct pidfd_answer answer = {.mask = PIDFD_HAS_EXIT_CODE};
	char line[STAT_SIZE];
	const char *state = read_stat(pid, line, sizeof(line));

	*outcome = (struct outcome){ENDING_UNKNOWN, 0};
	if (watch >= 0 && !ioctl(watch, PIDFD_ASK, &answer) && answer.mask & PIDFD_HAS_EXIT_CODE) {
		*outcome = decode(answer.exit_code);
		return FATE_ENDED;
	}
	if (!state)
		return is_reaped(pid) ? FATE_ENDED : FATE_RUNNING;
	if (is_zombie(state)) {
		/* 0 is also what the kernel shows where it will not tell. */
		if (field(state, EXIT_CODE_FIELD))
			*outcome = decode((int)field(state, EXIT_CODE_FIELD));
		return FATE_ENDED;
	}
	if (field(state, FLAGS_FIELD) & FLAG_EXITING)
		return FATE_EXITING;
	return *state == 'T' ? FATE_STOPPED : FATE_RUNNING;
}
