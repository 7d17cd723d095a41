/* All that advice tells of a kernel, before it is put in words or in JSON. */
#ifndef CULENS_PARAMS_REMEDIES_H
#define CULENS_PARAMS_REMEDIES_H

#include "params/advice/moves.h"
#include "params/advice/reorder.h"

/* What it takes to have LIMIT_LARGE. */
struct upgrade {
	bool sm, ptx, toolkit;
};

struct remedies {
	struct arena arena;
	struct moves moves; /* Only for a kernel that is over its limit. */
	struct reordering reordering;
	struct upgrade upgrade;
	bool is_exact; /* Else the sizes after moves rest on alignments that were guessed. */
};

void remedies_find(struct remedies *remedies, const struct signature *kernel,
		   const struct limit *limit);
void remedies_free(struct remedies *remedies);

static inline bool upgrade_exists(const struct upgrade *upgrade)
{
	return upgrade->sm || upgrade->ptx || upgrade->toolkit;
}

#endif
