#ifndef CULENS_RECORDER_OBSTACLE_H
#define CULENS_RECORDER_OBSTACLE_H

#include <stdbool.h>

/* Whether execvp will find a file that it may run. */
bool command_exists(const char *command);

/* Why the loader will not preload the agent into this command ("is setuid"), or NULL. */
const char *obstacle_to_preload(const char *command);

#endif
