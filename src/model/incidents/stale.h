/* Finds the work that is handed freed memory, or that runs past its block. */
#ifndef CULENS_MODEL_INCIDENTS_STALE_H
#define CULENS_MODEL_INCIDENTS_STALE_H

#include "model/incidents/graph_pointers.h"
#include "model/incidents/transfers.h"

enum stale_use {
	STALE_COPY, /* Or a memset, as in the next. */
	STALE_OVERRUN,
	STALE_LAUNCH,
	STALE_REPLAY,
};

/* The detail of an INCIDENT_STALE_POINTER. */
struct stale {
	enum stale_use use;
	struct region region; /* As it was then. */
	struct extent extent; /* Only its address, for a kernel or a graph. */

	bool by_kernel;
	const struct kernel *kernel; /* Or NULL. */
	uint32_t offset;	     /* Of the pointer, among its parameters. */
	struct capture *params;	     /* Of a launch. */
	bool nested;		     /* It was launched or captured in a library's call. */
	struct actor added_by;	     /* To the graph. */
	bool was_replaced;	     /* Another block lies at that address. */

	uint64_t at_fault; /* Its launches that may have been running when an address faulted. */
};

/* A zeroed struct is ready. */
struct stale_finder {
	struct regions regions;
	struct graph_pointers graphs;
};

/* Takes a job that succeeded, or a copy that was refused. Returns its incident, or NULL. */
struct incident *stale_check_job(struct stale_finder *finder, struct estate *estate,
				 const struct seen_call *call);

void stale_apply(struct stale_finder *finder, struct estate *estate, const struct deed *deed,
		 const struct seen_call *call);

void stale_free(struct stale_finder *finder);

#endif
