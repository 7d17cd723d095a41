/* Who held the memory when a call could not have it. */
#ifndef CULENS_CHECKS_STAKES_H
#define CULENS_CHECKS_STAKES_H

#include "checks/finding.h"
#include "model/incidents/shortages.h"

/* Adds the largest holders as mentions, and the very largest to the message. */
void describe_stakes(struct finding *finding, const struct shortage *shortage);

/* Whether memory that is asked for there is the workspace of a search for a fast algorithm. */
bool stack_is_of_search(const struct stack *stack);

#endif
