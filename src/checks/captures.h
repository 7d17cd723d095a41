/* What the rules on stream captures say alike. */
#ifndef CULENS_CHECKS_CAPTURES_H
#define CULENS_CHECKS_CAPTURES_H

#include "checks/incidents.h"
#include "model/incidents/captures.h"

/* " the stream capture that began at train.py:41" */
void describe_capture(struct text *out, const struct occasion *began);

/* "scale at step.cu:12", or the call's name where it is no launch. */
void describe_submission(struct text *out, const struct submission *job);

#endif
