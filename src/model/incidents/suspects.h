/* Looks back, once a fault is reported, at the launches that are not known to have finished. */
#ifndef CULENS_MODEL_INCIDENTS_SUSPECTS_H
#define CULENS_MODEL_INCIDENTS_SUSPECTS_H

#include "model/incidents/faults.h"
#include "model/incidents/recent.h"
#include "model/incidents/regions.h"

/* Adds those from launch number `first` on, to the fault that is the incident's detail. */
void suspects_add(struct incident *incident, struct estate *estate, const struct recent *recent,
		  const struct regions *regions, uint64_t first);

/* Takes a struct fault. */
void suspects_free(void *fault);

#endif
