/*
 * Makes culens and the program look like one process to whoever started them. They share a
 * process group, so the terminal and the shell reach the program directly. The relay passes on
 * what is sent to culens alone, and stops when the program stops. It has a thread of its own,
 * since the recorder's may be blocked on a full pipe.
 */
#ifndef CULENS_RECORDER_RELAY_H
#define CULENS_RECORDER_RELAY_H

#include <pthread.h>
#include <signal.h>

#include "recorder/fate.h"
#include "recorder/witness.h"

struct relay {
	pid_t program;
	sigset_t signals; /* Blocked in every thread. */
	struct folder *folder;
	struct witness witness;
	pthread_t thread;
	int stop_request; /* The stop signal that culens has had since it was last continued. */
	int stopped_by;	  /* The one that has stopped the program. */
	struct outcome outcome; /* Valid once `ended` is set. */
	_Atomic bool ended;
};

int relay_start(struct relay *relay, struct error *err);

/* Call it once the program has ended. Collects the processes. */
void relay_finish(struct relay *relay);

/* Raises a signal with its default action, whatever this thread blocks. */
void relay_raise(int signal);

#endif
