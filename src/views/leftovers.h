/* What was acquired after a mark, or between two, and has stayed. */
#ifndef CULENS_VIEWS_LEFTOVERS_H
#define CULENS_VIEWS_LEFTOVERS_H

#include "checks/leftovers.h"
#include "views/report.h"

/* Each has a line for its amount, and then its stack. */
void leftovers_text(struct text *out, const struct leftovers *leftovers, bool all);

/* The member "held". */
void leftovers_json(struct text *out, const struct leftovers *leftovers);

/* For `memory --between`. The models had that span in their scope. */
void between_text(struct text *out, const struct recording *recordings, size_t count, bool all);
void between_json(struct text *out, const struct recording *recordings, size_t count);

#endif
