/* An error on the device, which a later call reports, and the launches that may have caused it. */
#ifndef CULENS_MODEL_INCIDENTS_FAULTS_H
#define CULENS_MODEL_INCIDENTS_FAULTS_H

#include "model/incidents/incident.h"
#include "model/kernel.h"

enum fault_kind {
	FAULT_ADDRESS,
	FAULT_MISALIGNED,
	FAULT_ASSERT,
	FAULT_TRAP,
	FAULT_INSTRUCTION,
	FAULT_STACK,
	FAULT_TIMEOUT,
	FAULT_HARDWARE,
};

/* What was odd about a pointer that a kernel was handed, from the least telling. */
enum oddity {
	ODD_NOTHING,
	ODD_UNALIGNED,
	ODD_NULL,
	ODD_UNKNOWN,
	ODD_FREED,
};

/* The latest of `count` launches of one kernel or graph, with one stack and one oddity. */
struct suspect {
	struct occasion at;
	uint64_t count;
	bool is_graph, nested;
	const struct kernel *kernel; /* Or NULL. */
	struct capture *params;	     /* Or NULL. */

	enum oddity oddity;
	uint32_t offset;	      /* Of that pointer, among the parameters. */
	const struct incident *stale; /* With ODD_FREED. */
};

/* The detail of an INCIDENT_FAULT, which is at the call that first reported it. */
struct fault {
	enum fault_kind kind;
	LIST(struct suspect) suspects; /* In the order of their first launches. */
	bool has_earlier;	       /* There were more launches than are remembered. */
	bool was_awaited;	       /* By --sync. */
};

struct estate;

/* Of one that is not closed. */
struct regions *faults_regions(struct estate *estate);

#endif
