/*
 * The streams of one capture, and which of their work each has waited for. A zeroed struct has
 * none. Of a capture with very many streams, only the first are followed.
 */
#ifndef CULENS_MODEL_INCIDENTS_BRANCHES_H
#define CULENS_MODEL_INCIDENTS_BRANCHES_H

#include "model/incidents/incident.h"
#include "model/kernel.h"

struct submission {
	struct occasion at;
	uint64_t launched;	     /* A kernel's handle, or 0. */
	const struct kernel *kernel; /* Once that has been looked up. */
};

struct branches {
	LIST(struct branch) list;
	struct map events; /* The clock of its stream when each was recorded. */
};

void branches_add_job(struct branches *branches, uint64_t stream, const struct submission *job);
void branches_record(struct branches *branches, uint64_t stream, uint64_t event);
void branches_wait(struct branches *branches, uint64_t stream, uint64_t event);

/* The last job of a stream, where the origin has not waited for it; or NULL. */
const struct submission *branches_unjoined(const struct branches *branches, uint64_t origin);

void branches_free(struct branches *branches);

#endif
