#ifndef CULENS_AGENT_SAMPLE_H
#define CULENS_AGENT_SAMPLE_H

#include "format/record.h"

/*
 * Publishes how full the current device is, if a sample is due. `changed` says that the program has
 * just acquired or released something. Keeps errno.
 */
void sample_device(bool changed);

/* Of the thread's device, now. The caller has relaxed its capture mode. */
bool sample_ask(int *device, struct record_sample *sample);

#endif
