/* What fills kernels' parameter space, for people and as JSON. */
#ifndef CULENS_VIEWS_PARAMS_H
#define CULENS_VIEWS_PARAMS_H

#include "params/limit.h"

/* Zeroed, it has the defaults. */
struct tree_style {
	const char *indent; /* Before each line; or NULL. */
	uint64_t depth;	    /* Levels, of which the parameters are the first; 0 is all. */
	uint64_t min_size;
	uint64_t max_lines; /* Beyond about this, the smallest fields are left out; or 0. */
	bool by_size, whole_names, colour;
};

/*
 * The column headings and the rows, with neither the kernel's name nor advice. Returns whether
 * any were left out for the sake of max_lines.
 */
bool params_tree_text(struct text *out, const struct signature *kernel,
		      const struct tree_style *style);

/* "12.5%" */
void params_share_text(struct text *out, uint64_t part, uint64_t whole);

/* An element of "kernels", in an array that is open. */
void params_kernel_json(struct text *out, const struct signature *kernel);

#endif
