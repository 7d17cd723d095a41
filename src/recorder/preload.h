/* Puts the agent into this process's environment, for the programs that are to start from it. */
#ifndef CULENS_RECORDER_PRELOAD_H
#define CULENS_RECORDER_PRELOAD_H

#include <stdbool.h>

#define AGENT_PREFIX "/libculens-agent"
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define PRELOAD_ASAN_VARIABLE "ASAN_OPTIONS"

/*
 * Sets those two, in the place of any other agent. A path that LD_PRELOAD cannot hold gets a link
 * in `folder`. Returns false if that does not help.
 */
bool preload_add(const char *agent, const char *folder);

/* Leaves in them only what is the user's. */
void preload_remove(void);

#endif
