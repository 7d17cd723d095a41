/* The ranks in recordings, sorted into jobs. Each restart is a job of its own. */
#ifndef CULENS_MODEL_JOBS_H
#define CULENS_MODEL_JOBS_H

#include "model/recording.h"

/* One rank of one job. */
struct seat {
	struct rank rank;
	const struct recording *recording; /* That of the first process. */
	/* The one that does the rank's work, and then its helpers. None, if it never used CUDA. */
	LIST(struct process *) processes;
	uint64_t start_ns, end_ns; /* Since 1970, by its host's clock. */
	uint64_t world;		   /* The origin of a communicator of the whole job; or 0. */
	uint64_t met_ns;	   /* When the making of that returned, in its recording; or 0. */
};

struct job {
	uint32_t number;  /* From 1, in the order of their starts. */
	uint32_t size;	  /* As its launcher says; or else up to its highest rank. */
	struct rank rank; /* Of the first to start. */
	uint64_t start_ns, end_ns, world;
	LIST(struct seat *) seats; /* By rank. */
};

/* A zeroed struct has none. */
struct jobs {
	LIST(struct job *) list;
};

/* Borrows the recordings, and gives each of their processes its membership. */
struct jobs jobs_of(const struct recording *recordings, size_t count);
void jobs_free(struct jobs *jobs);

/* A time in a rank's recording; and there, a moment that it shared with another rank, or 0. */
struct instant {
	const struct recording *recording;
	uint64_t ns, shared_ns;
};

#define LEAD_UNKNOWN INT64_MIN

/* By how much the first came before the second, at least; or LEAD_UNKNOWN. */
int64_t instant_lead(struct instant first, struct instant second);

/* Or NULL. */
static inline const struct process *seat_process(const struct seat *seat)
{
	return seat->processes.count ? seat->processes.items[0] : NULL;
}

#endif
