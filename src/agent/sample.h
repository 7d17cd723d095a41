#ifndef CULENS_AGENT_SAMPLE_H
#define CULENS_AGENT_SAMPLE_H

/* Publishes how full the current device is, unless that was done a moment ago. Keeps errno. */
void sample_device(void);

#endif
