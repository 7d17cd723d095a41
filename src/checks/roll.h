/* The jobs in recordings, and the ranks that are unlike the others. These are no findings. */
#ifndef CULENS_CHECKS_ROLL_H
#define CULENS_CHECKS_ROLL_H

#include "checks/finding.h"
#include "model/jobs.h"
#include "model/profile/profile.h"

struct oddity {
	const char *kind; /* For JSON: "memory". */
	const struct job *job;
	struct rank_set ranks;
	const struct seat *seat; /* The oddest of them; or NULL. */
	struct text words;	 /* What follows "rank 3 ". Escaped. */
	bool is_awaited;	 /* They are missing, and others are held up. */
};

/* A zeroed struct is empty. */
struct roll {
	struct jobs jobs;
	LIST(struct oddity) oddities; /* In no order of jobs. */
};

/* Borrows the recordings. */
struct roll roll_call(const struct recording *recordings, size_t count);

/* Both are finished, and of the same recordings. */
void roll_compare_findings(struct roll *roll, const struct findings *findings);
void roll_compare_gpu_times(struct roll *roll, const struct profile *profile);

/* It is valid until the next is added. With a seat, it has that rank. */
struct oddity *roll_add(struct roll *roll, const char *kind, const struct job *job,
			const struct seat *seat);
void roll_free(struct roll *roll);

/* The most that it had allocated on one device. */
uint64_t process_peak_bytes(const struct process *process);

#endif
