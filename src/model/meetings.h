/* A job's communicators, each with its ranks side by side. */
#ifndef CULENS_MODEL_MEETINGS_H
#define CULENS_MODEL_MEETINGS_H

#include "model/jobs.h"

struct attendee {
	const struct seat *seat;
	/* These are NULL for one that never joined; the first only if it never used CUDA. */
	const struct process *process;
	const struct communicator *communicator;
	bool is_current; /* It is among those that the process used last. */
};

/* Those whose recordings lack calls are left out. */
struct meeting {
	LIST(struct attendee) attendees; /* By rank in the job; and then those that never joined. */
	uint64_t least, most;		 /* Of their steps. */
	bool is_joining;		 /* Some never joined, and the others wait for them. */
};

struct meetings {
	struct meeting **items; /* In the order in which the lowest rank made them. */
	size_t count, capacity;
	/* Seats whose last NCCL call may wait for a rank that is not seen. The values mean nothing.
	 */
	struct map open_ended;
};

/* Those that have two ranks or more. */
struct meetings meetings_of(const struct job *job);
void meetings_free(struct meetings *meetings);

/* How far it has come: joining is the first step, and each collective another. */
static inline uint64_t attendee_steps(const struct attendee *attendee)
{
	return attendee->communicator ? 1 + attendee->communicator->collectives : 0;
}

/* The first collective that is not the same in all, as far as they are kept; or 0. */
uint64_t meeting_first_difference(const struct meeting *meeting);

/* The same for those that match. Not 0. */
uint64_t collective_signature(const struct collective *collective);

#endif
