/* What an INCIDENT_RETUNED knows. It is at the real launch. */
#ifndef CULENS_MODEL_INCIDENTS_AUTOTUNING_H
#define CULENS_MODEL_INCIDENTS_AUTOTUNING_H

#include "model/incidents/incident.h"
#include "model/kernel.h"

struct autotuning {
	const struct kernel *kernel;
	struct actor timed_by;
	uint32_t variants, buffers;
	uint64_t runs; /* From the first that was timed. */
};

#endif
