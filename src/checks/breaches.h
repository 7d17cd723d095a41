/* The words for each limit that a launch can break. */
#ifndef CULENS_CHECKS_BREACHES_H
#define CULENS_CHECKS_BREACHES_H

#include "checks/finding.h"
#include "model/incidents/launches.h"

/* Adds the arithmetic to the message and the figures, and what would fit to the advice. */
void describe_breach(struct finding *finding, const struct refused_launch *refused);

#endif
