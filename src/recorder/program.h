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

/* Notes what the program is to inherit, and makes SIGXFSZ and SIGPIPE errors in culens. */
void program_save_signals(struct inheritance *inheritance);

struct program {
	char *const *command;
	bool traces_nvtx;
	pid_t pid;
	int socket; /* Carries the word to go on, and back the reason if exec fails. */
};

/* Makes the process, which then waits: whatever must be there when it starts can be set up. */
int program_fork(struct program *program, const char *agent, const char *folder,
		 const struct inheritance *inheritance, struct error *err);

/* Lets it exec the command. If that fails, the process is gone. */
int program_exec(struct program *program, struct error *err);

/*
 * Closes our copies of what the program has inherited, so that its closing them is seen at the
 * other end. Keeps standard error, and all that is close-on-exec.
 */
void program_release_descriptors(void);

#endif
