/* Runs something that may crash or hang, and keeps what it wrote. */
#ifndef CULENS_CLI_DOCTOR_CHILD_H
#define CULENS_CLI_DOCTOR_CHILD_H

#include <stdbool.h>

#include "base/text.h"

struct child {
	struct text output; /* Both streams, cut to 1 MiB. */
	char trouble[80];   /* Empty if its status was 0. Else "crashed (Aborted)" and the like. */
	LIST(char *) kept;
};

/* Once the time is up, it is killed with its own children. */
struct child child_run(const char *const *command, uint64_t timeout_ns);

/* Strings last as long as the child. This is its nth fact of that key (see probe.h), or NULL. */
const char *child_fact(struct child *child, const char *key, size_t nth);

bool child_wrote(struct child *child, const char *part);

/* The last line that is neither a fact nor JSON; or "". */
const char *child_last_words(struct child *child);

void child_free(struct child *child);

#endif
