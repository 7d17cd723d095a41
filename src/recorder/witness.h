/*
 * A second, idle process in the job's process group. It does what culens cannot do for itself:
 * tell a signal to the group from one to culens alone, which look alike; wake culens when only
 * the program is continued; and clean up if culens is killed. It is a program of its own, so
 * that pidof and pkill do not take it for culens.
 */
#ifndef CULENS_RECORDER_WITNESS_H
#define CULENS_RECORDER_WITNESS_H

#include "recorder/folder.h"

/* The first message to it. Each later one is a signal to ask about, or WITNESS_KEEP_VIGIL. */
struct witness_brief {
	pid_t recorder, program;
	char folder[FOLDER_PATH_SIZE];
};

#define WITNESS_KEEP_VIGIL (-1)

/* With pid 0 there is none, and it has seen nothing. */
struct witness {
	pid_t pid;
	int socket;
};

/* Signals must be blocked. */
void witness_start(struct witness *witness, const char *path, const struct folder *folder,
		   pid_t program);

/* Whether it has had this signal since it was last asked. Asking also ends a vigil. */
bool witness_also_got(struct witness *witness, int signal);

/* Has it send culens SIGCONT whenever the program is not stopped. */
void witness_keep_vigil(struct witness *witness);

void witness_dismiss(struct witness *witness);

#endif
