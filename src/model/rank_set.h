/* Some ranks of a job, and how they are written. A zeroed struct is empty. */
#ifndef CULENS_MODEL_RANK_SET_H
#define CULENS_MODEL_RANK_SET_H

#include "base/text.h"

struct rank_run {
	uint32_t first, last;
};

struct rank_set {
	LIST(struct rank_run) runs;
	size_t count;
};

/* In rising order. Any that it has already are passed over. */
void rank_set_add(struct rank_set *set, uint32_t rank);
void rank_set_add_run(struct rank_set *set, uint32_t first, uint32_t last);

/* "rank 3", "ranks 0-6, 9". A long list ends in "and 12 more". */
void rank_set_text(struct text *out, const struct rank_set *set);

/* Leaves it empty. */
void rank_set_free(struct rank_set *set);

#endif
