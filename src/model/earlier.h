/*
 * The failures of one process as its recorder last judged them, in a recording that has let its old
 * calls go. See carry/carry.h. A zeroed struct has none.
 */
#ifndef CULENS_MODEL_EARLIER_H
#define CULENS_MODEL_EARLIER_H

#include "model/incidents/incident.h"
#include "model/mention.h"

/* How a message gives its count, which rises as findings are merged. On disk. */
enum counting {
	COUNTING_NOT = 0,
	COUNTING_TIMES = 1,    /* "; 200 times", or nothing. */
	COUNTING_CHILDREN = 2, /* "3 children", or "a child". */
};

struct earlier_finding {
	struct incident incident; /* An INCIDENT_EARLIER, whose detail is this. */
	const char *rule, *severity, *label;
	struct actor actor;
	uint64_t key, bytes;
	struct text before_count, after_count, advice;
	enum counting counting;
	LIST(struct figure) figures;
	LIST(struct mention) mentions; /* Once read, they own their kernels and parameters. */
};

struct earlier {
	LIST(struct earlier_finding *) findings;
	LIST(struct bad_free *) bad_frees;
	LIST(struct clobber *) clobbers;
	bool is_final; /* The recorder saw the end, so the reader has nothing to add. */
};

/* Leaves is_final. */
void earlier_clear(struct earlier *earlier);

#endif
