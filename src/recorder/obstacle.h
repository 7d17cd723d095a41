#ifndef CULENS_RECORDER_OBSTACLE_H
#define CULENS_RECORDER_OBSTACLE_H

/* Why the loader will not preload the agent into this command ("is setuid"), or NULL. */
const char *obstacle_to_preload(const char *command);

#endif
