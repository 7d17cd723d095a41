/* The witness that recorder/witness.h describes. Its standard input is its socket to culens. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "recorder/fate.h"
#include "recorder/witness.h"

#define VIGIL_PERIOD_MS 100

static bool take_pending(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	return !sigaddset(&set, signal) &&
	       sigtimedwait(&set, NULL, &(struct timespec){0}) == signal;
}

int main(void)
{
	struct pollfd socket = {.fd = STDIN_FILENO, .events = POLLIN};
	struct witness_brief brief;
	int request = 0;

	if (recv(socket.fd, &brief, sizeof(brief), 0) != sizeof(brief))
		return 1;
	for (;;) {
		if (poll(&socket, 1, request == WITNESS_KEEP_VIGIL ? VIGIL_PERIOD_MS : -1) <= 0) {
			if (request == WITNESS_KEEP_VIGIL &&
			    fate_of(brief.program, -1, NULL) != FATE_STOPPED)
				kill(brief.recorder, SIGCONT);
			continue;
		}
		if (recv(socket.fd, &request, sizeof(request), 0) != sizeof(request))
			break;
		if (request != WITNESS_KEEP_VIGIL)
			send(socket.fd, &(bool){take_pending(request)}, sizeof(bool), MSG_NOSIGNAL);
	}
	folder_remove_abandoned(brief.folder);
	return 0;
}
