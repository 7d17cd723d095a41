/* Works out from the tables which shortcut can record a function, and what that needs to know. */
#ifndef CULENS_AGENT_PLAN_H
#define CULENS_AGENT_PLAN_H

#include "agent/bindings.h"

/* By the value of its selector, for the one setter whose elements may be of any type. */
extern uint8_t element_sizes[32];

/* Fills in the binding, but for its path. Threads may race here, and then store the same values. */
enum path plan_path(struct binding *binding);

/* Whether its calls take too little time to be of use to `culens profile`, if that is running. */
bool plan_passes(enum api_row row);

#endif
