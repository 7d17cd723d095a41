/* Sentences about a recording, each on a line of its own after a prefix. */
#ifndef CULENS_VIEWS_NOTICES_H
#define CULENS_VIEWS_NOTICES_H

#include "base/text.h"
#include "model/model.h"

/* Whatever keeps it from being the whole story of a run on a GPU. */
void notices_of_gaps(struct text *out, const char *prefix, const struct model *model);

/* The pools that cannot be seen into, and what would open each. */
void notices_of_pools(struct text *out, const char *prefix, const struct model *model);

/* The few lines that follow a run. */
void notices_of_run(struct text *out, const char *prefix, const struct model *model,
		    const char *path);

bool model_has_note(const struct model *model, enum note_kind kind);

#endif
