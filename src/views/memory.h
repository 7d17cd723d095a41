/* Who holds what, in recordings whose models have holdings. `old` is NULL, or to compare with. */
#ifndef CULENS_VIEWS_MEMORY_H
#define CULENS_VIEWS_MEMORY_H

#include "views/report.h"

void memory_text(struct text *out, const struct recording *recordings, size_t count,
		 const struct recording *old, bool all);
void memory_json(struct text *out, const struct recording *recordings, size_t count,
		 const struct recording *old);

#endif
