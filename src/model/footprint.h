/* The bytes that a tensor or a copy covers, which need not lie side by side. */
#ifndef CULENS_MODEL_FOOTPRINT_H
#define CULENS_MODEL_FOOTPRINT_H

#include "base/memory.h"
#include "model/shape.h"

struct range {
	uint64_t from, to;
};

static inline bool range_has(struct range range, uint64_t value)
{
	return value >= range.from && value < range.to;
}

/* `width` bytes from `phase` on, in every `period`. A zeroed one is every byte. */
struct comb {
	uint64_t period, phase, width;
};

static inline bool combs_keep_step(struct comb a, struct comb b)
{
	return !a.period || !b.period || a.period == b.period;
}

/* The bytes on its comb within its ranges, which are in order and apart. Zeroed, it is empty. */
struct footprint {
	LIST(struct range) ranges;
	struct comb comb; /* For runs that are too many to list, as a slice of NHWC channels has. */
	bool has_gaps;	  /* Even so they are too many, so its one range has others' bytes too. */
};

struct footprint footprint_of_bytes(uint64_t address, uint64_t size);
struct footprint footprint_of_shape(uint64_t address, const struct shape *shape);

static inline bool footprint_overlap_is_exact(const struct footprint *a, const struct footprint *b)
{
	return !a->has_gaps && !b->has_gaps && combs_keep_step(a->comb, b->comb);
}

/* How many bytes are in both, at most. */
uint64_t footprint_overlap(const struct footprint *a, const struct footprint *b);
uint64_t footprint_size(const struct footprint *footprint);

/* Takes out no byte that `other` lacks. Returns false if what is left may have some that it has. */
bool footprint_subtract(struct footprint *footprint, const struct footprint *other);

/* Whether the address lies between its first byte and its last. */
static inline bool footprint_spans(const struct footprint *footprint, uint64_t address)
{
	return footprint->ranges.count && address >= footprint->ranges.items[0].from &&
	       address < footprint->ranges.items[footprint->ranges.count - 1].to;
}

void footprint_free(struct footprint *footprint);

#endif
