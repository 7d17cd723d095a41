#ifndef CULENS_AGENT_SAMPLE_H
#define CULENS_AGENT_SAMPLE_H

#include <stdbool.h>

/*
 * Publishes how full the current device is, if a sample is due. `changed` says that the program has
 * just acquired or released something. Keeps errno.
 */
void sample_device(bool changed);

#endif
