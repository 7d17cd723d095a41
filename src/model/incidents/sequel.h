/* What a thread did just after a failure, which tells whether its program got over that. */
#ifndef CULENS_MODEL_INCIDENTS_SEQUEL_H
#define CULENS_MODEL_INCIDENTS_SEQUEL_H

#include "model/incidents/incident.h"

/* An error may come to light a few launches late, and a handler may make a few more. */
#define SEQUEL_JOBS 16

/* The first member of its incident's detail. It follows the latest failure. */
struct sequel {
	uint32_t tid;
	uint32_t jobs; /* Up to SEQUEL_JOBS. */
};

/* The incidents whose sequels are short of that. A zeroed struct is empty. */
struct sequels {
	LIST(struct incident *) open;
};

static inline struct sequel *sequel_of(const struct incident *incident)
{
	return incident->detail;
}

/* Starts it afresh. */
void sequels_begin(struct sequels *sequels, struct incident *incident, uint32_t tid);
void sequels_count_job(struct sequels *sequels, uint32_t tid);

/* The thread's next open one from *index on, the latest first; or NULL. */
struct incident *sequels_next(const struct sequels *sequels, uint32_t tid, size_t *index);

#define FOR_EACH_SEQUEL(each, sequels, tid)                                                        \
	for (size_t index = 0; ((each) = sequels_next(sequels, tid, &index));)

#endif
