/*
 * Forks of a process that has initialised CUDA. A child learns where both happened from the memory
 * that it inherits, and says so only if it comes to be recorded. All of these keep errno.
 */
#ifndef CULENS_AGENT_FORKS_H
#define CULENS_AGENT_FORKS_H

#include <stdbool.h>

/* After a cuInit that succeeded. */
void forks_see_init(void);

/* When a thread has taken a ring. */
void forks_tell_descent(void);

/* After a library has been unloaded. */
void forks_forget_library(void);

/* Whether this process was forked, with no exec since, from one that had initialised CUDA. */
bool forks_descends_from_init(void);

#endif
