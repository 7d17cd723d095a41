/* The detail of an INCIDENT_REFUSED_LAUNCH. */
#ifndef CULENS_MODEL_INCIDENTS_LAUNCHES_H
#define CULENS_MODEL_INCIDENTS_LAUNCHES_H

#include "model/incidents/launch_limits.h"
#include "model/incidents/sequel.h"

struct refused_launch {
	struct sequel sequel;
	/* Of the first; in a library, of the latest up to one that made its call fail. */
	const struct kernel *kernel; /* Or NULL. */
	struct launch_request request;
	struct launch_limits limits;
	struct breach breach;

	uint64_t params_hash; /* Of the latest. */
	uint64_t pending;     /* Refusals of that same work, in a row. */
	uint64_t made_good;   /* Refusals whose work was then done in another way. */
	bool is_load;
	bool waited; /* The thread went on to synchronise. */
};

#endif
