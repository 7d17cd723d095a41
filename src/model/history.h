/* How an amount has moved over a whole run, in bounded memory. A zeroed struct is empty. */
#ifndef CULENS_MODEL_HISTORY_H
#define CULENS_MODEL_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ways to say how far a process has got. Releases never count, so tearing down takes no time. */
enum measure {
	BY_TIME,
	BY_LAUNCHES,
	BY_CALLS,  /* Driver calls but queries, and new tensors. */
	BY_EVENTS, /* Those, and the heap's allocations. */
	MEASURES,
};

struct moment {
	uint64_t by[MEASURES];
};

/* Something that happens again and again. */
struct beat {
	uint64_t count;
	struct moment first, last;
};

static inline void beat_add(struct beat *beat, const struct moment *now)
{
	if (!beat->count++)
		beat->first = *now;
	beat->last = *now;
}

static inline uint64_t beat_span(const struct beat *beat, enum measure measure)
{
	return beat->last.by[measure] - beat->first.by[measure];
}

struct amount {
	uint64_t count, bytes;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->count += more.count;
	sum->bytes += more.bytes;
}

/* Each window is 2^doublings readings, and keeps the least of them. With none, all is zero. */
struct history {
	struct beat beat;
	struct amount latest;
	uint32_t window_count, doublings;
	struct window {
		struct moment start;
		struct amount floor;
	} * windows;
};

/* `limit` is the most windows to keep: a power of two, and the same each time. */
void history_add(struct history *history, const struct moment *now, struct amount reading,
		 uint32_t limit);

/* Gives one that has only its beat, of one reading or more, the windows for those, zeroed. */
void history_resume(struct history *history, uint32_t limit);

struct height {
	double count, bytes, ns;
};

/* What was held at `at` and not given back by `until`, and the time that `at` was. */
struct height history_floor(const struct history *history, enum measure measure, double at,
			    double until);

/* The highest of the floors of windows that start before `at`. */
struct amount history_highest(const struct history *history, enum measure measure, double at);

/* From one window's start to the next: no two readings were further apart. */
uint64_t history_longest_gap(const struct history *history, enum measure measure);

void history_free(struct history *history);

#endif
