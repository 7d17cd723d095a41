/*
 * How one process used one device over time: when it was busy, and what it waited for when it was
 * not. Slices double as the run goes on. A zeroed struct is empty.
 */
#ifndef CULENS_MODEL_PROFILE_USAGE_H
#define CULENS_MODEL_PROFILE_USAGE_H

#include "base/memory.h"
#include "model/profile/tracker.h"

#define USAGE_SLICES 1024

/* Each moment from the first operation's start to the last one's end is one of these. */
enum spent {
	SPENT_WORKING,
	SPENT_COPYING_PAGEABLE,
	/* From here on the device is idle. */
	SPENT_QUEUED,	 /* Between operations that it already had. */
	SPENT_STAGING,	 /* While the host was in a copy of pageable memory. */
	SPENT_LAUNCHING, /* For a moment, until the next launch. */
	SPENT_SYNCING,	 /* For as long as a wait had kept the host from running ahead. */
	SPENT_ELSEWHERE, /* For long, with no launch. */
	SPENTS,
};

#define SPENT_FIRST_IDLE SPENT_QUEUED

/* An operation counts in the slice where it starts. */
struct usage_slice {
	uint64_t ns[SPENTS];
	uint64_t operations, kernels, kernel_ns;
	uint64_t debuts; /* Kernels that ran for the first time. */
	uint64_t waits;	 /* Launches that followed a wait for the device. */
	uint64_t pageable_bytes;
};

struct usage {
	uint64_t start_ns, end_ns, slice_ns;
	size_t count;
	struct usage_slice slices[USAGE_SLICES];

	LIST(struct busy_spell) waiting;
	uint64_t latest_start_ns, staged_until_ns;
	uint64_t waited_ns, kept_caller_ns; /* As of the last that was folded in. */
};

/* In any order. One that comes after tens of thousands of later ones is exact to a slice. */
void usage_add(struct usage *usage, const struct operation *operation, bool is_debut);

/* Completes the slices, and frees all else. */
void usage_finish(struct usage *usage);

/* The slices from `from` up to `to`, added up. */
struct usage_slice usage_sum(const struct usage *usage, size_t from, size_t to);

static inline uint64_t usage_busy_ns(const struct usage_slice *slice)
{
	return slice->ns[SPENT_WORKING] + slice->ns[SPENT_COPYING_PAGEABLE];
}

static inline uint64_t usage_idle_ns(const struct usage_slice *slice)
{
	uint64_t ns = 0;

	for (enum spent spent = SPENT_FIRST_IDLE; spent < SPENTS; spent++)
		ns += slice->ns[spent];
	return ns;
}

#endif
