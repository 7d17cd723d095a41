/* The highest use of memory in each slice of a run. Slices double as the run goes on. */
#ifndef CULENS_MODEL_TIMELINE_H
#define CULENS_MODEL_TIMELINE_H

#include <stddef.h>
#include <stdint.h>

#define TIMELINE_SLICES 256

enum series {
	SERIES_TOTAL,	  /* The device's use, or resident memory. */
	SERIES_ALLOCATED, /* By the calls and hooks that were recorded. */
	SERIES_TENSORS,
	SERIES,
};

struct reading {
	uint64_t of[SERIES];
};

/* A zeroed struct is empty. */
struct timeline {
	uint64_t start_ns, slice_ns;
	size_t count;
	struct reading latest;
	struct reading slices[TIMELINE_SLICES];
};

/* The reading holds from then on. */
void timeline_set(struct timeline *timeline, uint64_t ns, struct reading reading);

/* The highest in the slice that has that time. */
struct reading timeline_at(const struct timeline *timeline, uint64_t ns);

#endif
