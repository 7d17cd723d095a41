#include "base/signals.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/macros.h"

void signals_hold(struct held_signals *signals)
{
	static const int stoppers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	struct sigaction action;
	sigset_t held;

	sigemptyset(&held);
	pthread_sigmask(SIG_BLOCK, NULL, &signals->blocked);
	for (size_t i = 0; i < ARRAY_SIZE(stoppers); i++)
		if (!sigismember(&signals->blocked, stoppers[i]) &&
		    !sigaction(stoppers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&held, stoppers[i]);
	pthread_sigmask(SIG_BLOCK, &held, NULL);
	signals->waiting = signalfd(-1, &held, SFD_CLOEXEC);
	/* Where it is ignored, children leave no status. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->on_child);
}

bool signals_are_waiting(const struct held_signals *signals)
{
	return poll(&(struct pollfd){signals->waiting, POLLIN, 0}, 1, 0) > 0;
}

void signals_release(struct held_signals *signals)
{
	if (signals->waiting >= 0)
		close(signals->waiting);
	sigaction(SIGCHLD, &signals->on_child, NULL);
	pthread_sigmask(SIG_SETMASK, &signals->blocked, NULL);
}
