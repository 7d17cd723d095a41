#include "recorder/witness.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "recorder/fate.h"

#define KEEP_VIGIL (-1)
#define VIGIL_PERIOD_MS 100
#define ANSWER_TIMEOUT_MS 500

static void close_all_but(int kept)
{
	DIR *descriptors = opendir("/proc/self/fd");

	for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd != kept && fd != dirfd(descriptors))
			close(fd);
	}
	if (descriptors)
		closedir(descriptors);
}

static bool is_ready(int socket, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, timeout_ms) > 0;
}

static bool take_pending(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	return !sigaddset(&set, signal) &&
	       sigtimedwait(&set, NULL, &(struct timespec){0}) == signal;
}

static _Noreturn void serve(int socket, struct folder *folder, pid_t program, pid_t recorder)
{
	struct outcome unused;
	int request = 0;

	/* Under another name, so that `pkill culens` counts as a signal to culens alone. */
	prctl(PR_SET_NAME, "cl-witness");
	close_all_but(socket);
	for (;;) {
		if (!is_ready(socket, request == KEEP_VIGIL ? VIGIL_PERIOD_MS : -1)) {
			if (request == KEEP_VIGIL && fate_of(program, -1, &unused) != FATE_STOPPED)
				kill(recorder, SIGCONT);
			continue;
		}
		if (recv(socket, &request, sizeof(request), 0) != sizeof(request))
			break;
		if (request != KEEP_VIGIL)
			send(socket, &(bool){take_pending(request)}, sizeof(bool), MSG_NOSIGNAL);
	}
	folder_remove(folder);
	_exit(0);
}

void witness_start(struct witness *witness, struct folder *folder, pid_t program)
{
	pid_t recorder = getpid(), pid;
	int pair[2];

	*witness = (struct witness){0, -1};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return;
	pid = fork();
	close(pair[pid == 0 ? 0 : 1]);
	if (pid == 0)
		serve(pair[1], folder, program, recorder);
	if (pid > 0)
		*witness = (struct witness){pid, pair[0]};
	else
		close(pair[0]);
}

bool witness_also_got(struct witness *witness, int signal)
{
	bool got = false;

	if (!witness->pid)
		return false;
	/* An answer that came too late belongs to an earlier question. */
	while (recv(witness->socket, &got, sizeof(got), MSG_DONTWAIT) > 0)
		;
	return send(witness->socket, &signal, sizeof(signal), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	       is_ready(witness->socket, ANSWER_TIMEOUT_MS) &&
	       recv(witness->socket, &got, sizeof(got), 0) > 0 && got;
}

void witness_keep_vigil(struct witness *witness)
{
	if (witness->pid)
		send(witness->socket, &(int){KEEP_VIGIL}, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void witness_dismiss(struct witness *witness)
{
	if (!witness->pid)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	close(witness->socket);
	witness->pid = 0;
}
