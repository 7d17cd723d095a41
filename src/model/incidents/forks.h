/* The detail of an INCIDENT_FORK. */
#ifndef CULENS_MODEL_INCIDENTS_FORKS_H
#define CULENS_MODEL_INCIDENTS_FORKS_H

#include "model/incidents/incident.h"

/* The incident is the fork itself in the parent; and in a descendant, each site that wanted CUDA.
 */
struct lineage {
	enum fork_event event;
	int pid; /* That initialised CUDA. */
	struct occasion init, fork;
};

struct estate;

/* Takes a FORK record. */
void forks_note(struct estate *estate, const struct stacks *stacks, const struct event *event);

#endif
