/* Starts the program as its shell would have, but with the agent preloaded. */
#ifndef CULENS_RECORDER_PROGRAM_H
#define CULENS_RECORDER_PROGRAM_H

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

/* What culens changes in itself, and the program must not inherit. */
struct inheritance {
	sigset_t blocked;
	struct sigaction on_child;
};

/* Blocks every signal that can be relayed. Do this before any file is written or thread made. */
void program_take_signals(struct inheritance *inheritance, sigset_t *taken);

/* On failure, *exec_failed tells whether the fault was the command's rather than ours. */
int program_start(char *const *command, const char *agent, const char *folder,
		  const struct inheritance *inheritance, pid_t *pid, bool *exec_failed,
		  struct error *err);

/*
 * Closes our copies of what the program has inherited, so that its closing them is seen at the
 * other end. Keeps standard error, and all that is close-on-exec.
 */
void program_release_descriptors(void);

#endif
