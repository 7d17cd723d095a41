/* Under `culens env` no recorder is there before the program, so each process starts its own. */
#ifndef CULENS_AGENT_OWN_RECORDER_H
#define CULENS_AGENT_OWN_RECORDER_H

#include <stdbool.h>
#include <stddef.h>

bool own_recorder_is_wanted(void);

/*
 * Gives the recorder's private folder, or else says why not on standard error. The program gets no
 * child and no SIGCHLD of it. All signals must be blocked.
 */
bool own_recorder_start(char *folder, size_t size);

#endif
