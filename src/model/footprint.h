/* The bytes that a tensor or a copy covers, which need not lie side by side. */
#ifndef CULENS_MODEL_FOOTPRINT_H
#define CULENS_MODEL_FOOTPRINT_H

#include "base/memory.h"
#include "model/shape.h"

struct range {
	uint64_t from, to;
};

/* Its ranges are in order, and apart. A zeroed struct is empty. */
struct footprint {
	LIST(struct range) ranges;
	bool has_gaps; /* It has too many ranges to list, so its one range has others' bytes too. */
};

struct footprint footprint_of_bytes(uint64_t address, uint64_t size);
struct footprint footprint_of_shape(uint64_t address, const struct shape *shape);

/* How many bytes are in both. */
uint64_t footprint_overlap(const struct footprint *a, const struct footprint *b);
uint64_t footprint_size(const struct footprint *footprint);
void footprint_subtract(struct footprint *footprint, const struct footprint *other);

/* Whether the address lies between its first byte and its last. */
static inline bool footprint_spans(const struct footprint *footprint, uint64_t address)
{
	return footprint->ranges.count && address >= footprint->ranges.items[0].from &&
	       address < footprint->ranges.items[footprint->ranges.count - 1].to;
}

void footprint_free(struct footprint *footprint);

#endif
