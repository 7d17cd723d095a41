/* A tensor as a descriptor gives it: the type of its elements, and how they lie in memory. */
#ifndef CULENS_MODEL_SHAPE_H
#define CULENS_MODEL_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#define SHAPE_MAX_RANK 8

enum arithmetic {
	ARITHMETIC_OTHER,
	ARITHMETIC_REAL,
	ARITHMETIC_BRAIN, /* The upper half of a float. */
	ARITHMETIC_COMPLEX,
	ARITHMETIC_SIGNED,
};

struct element {
	const char *name;
	uint32_t bits;
	enum arithmetic arithmetic;
};

/* For a constant of cuDNN's or of CUDA's, or one of cuBLAS's compute types; or NULL. */
const struct element *element_named(const char *constant);

/* A rank of 0 is no shape. Strides are in elements. */
struct shape {
	const struct element *element;
	uint32_t rank;
	int64_t dims[SHAPE_MAX_RANK], strides[SHAPE_MAX_RANK];
};

enum layout {
	LAYOUT_PACKED,
	LAYOUT_CHANNELS_LAST,
	LAYOUT_STRIDED,
};

/* Sets the strides, for one of the first two. */
void shape_pack(struct shape *shape, enum layout layout);
enum layout shape_layout(const struct shape *shape);

#endif
