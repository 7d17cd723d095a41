/* Holds back the signals that would end culens, while it has children or files to clear up. */
#ifndef CULENS_BASE_SIGNALS_H
#define CULENS_BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct held_signals {
	sigset_t blocked; /* Before they were held back. */
	struct sigaction on_child;
	int waiting; /* Readable once one of them is. */
};

/* Any other thread must already have them blocked. */
void signals_hold(struct held_signals *signals);
bool signals_are_waiting(const struct held_signals *signals);

/* A signal that came in the meantime takes effect here. */
void signals_release(struct held_signals *signals);

#endif
