/* The rows of one level of a tree: what lies in a struct, a union or a kernel's parameter space. */
#ifndef CULENS_VIEWS_PARAMS_ROWS_H
#define CULENS_VIEWS_PARAMS_ROWS_H

#include "base/memory.h"
#include "params/layout.h"

enum row_kind {
	ROW_FIELD,
	ROW_HOLE,
	ROW_PADDING,
	ROW_REST, /* All that is too small to show. It has no offset. */
};

/* Each row's bits, less its overlap, add up to the size of the whole. */
struct row {
	enum row_kind kind;
	const struct layout_field *field;
	uint32_t count; /* Of like fields from that one on; or of the fields in the rest. */
	uint64_t first_bit, bits;
	uint64_t overlap; /* Its bits that rows at earlier offsets have too. */
};

struct rows {
	LIST(struct row) list;
};

/* What goes into the rest, and the order of the others. Zeroed, all are kept, by offset. */
struct row_choice {
	uint64_t least_bits;
	size_t most_rows; /* The largest, and of equals the first. */
	bool by_size;
};

/* The type; or, of one that a library's own member fills, as in std::array, what that holds. */
const struct layout_type *rows_unwrapped(const struct layout_type *type);

/* The caller frees list.items. */
struct rows rows_of(const struct layout_type *whole, struct row_choice choice);

#endif
