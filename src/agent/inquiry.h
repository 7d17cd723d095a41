/* Asks the driver for the numbers behind a refusal, and leaves them as evidence. */
#ifndef CULENS_AGENT_INQUIRY_H
#define CULENS_AGENT_INQUIRY_H

#include "format/ring.h"

/* For the innermost open call, which is the program's and has failed. Keeps errno. */
void inquiry_hold(struct ring_call *call, int result);

#endif
