/* Which fields to move behind pointers, so that a kernel's parameters fit. */
#ifndef CULENS_PARAMS_MOVES_H
#define CULENS_PARAMS_MOVES_H

#include "params/catalog.h"

#define MOVES_MOST 63

struct move {
	const struct layout_field *field;
	const char *path; /* "model.ocean.dz" */
};

/* With no moves there is no such plan, or it would take more than MOVES_MOST. */
struct plan {
	uint32_t count;
	struct move *moves; /* The largest first. */
	uint64_t size;	    /* Of the parameters, afterwards. */
};

/* Arrays and unions are only moved whole. */
struct moves {
	/* Each field is the smallest, and then the shallowest, that will do beside the others. */
	struct plan fewest;
	/* Where one is enough: another, which holds most of the largest parameter. */
	struct plan largest;
	/* Where that one is a struct: the fewest of its members, if it is to stay. */
	struct plan members;
};

struct moves moves_to_fit(const struct signature *kernel, uint64_t limit, struct arena *arena);

#endif
