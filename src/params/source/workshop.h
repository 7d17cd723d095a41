/* A private folder in which to run a compiler. It is removed even if culens is told to stop. */
#ifndef CULENS_PARAMS_WORKSHOP_H
#define CULENS_PARAMS_WORKSHOP_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"

struct workshop {
	char *folder;
	struct text log;    /* The start of what the last command wrote. */
	struct arena arena; /* For strings that are needed until the close. */
	const struct held_signals *signals;
};

/* Close it after a failure too. */
int workshop_open(struct workshop *workshop, const struct held_signals *signals, struct error *err);
void workshop_close(struct workshop *workshop);

char *workshop_path(struct workshop *workshop, const char *name);

/* The path of the first file that matches, in the folder; or NULL. */
char *workshop_find(struct workshop *workshop, const char *pattern);
int workshop_write(const char *path, const char *contents, struct error *err);
bool workshop_read(const char *path, struct text *bytes);

/* Runs the command with no shell. Returns its status as a shell would give it, or -errno. */
int workshop_run(struct workshop *workshop, char *const *command, struct error *err);

#endif
