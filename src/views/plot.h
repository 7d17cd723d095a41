#ifndef CULENS_VIEWS_PLOT_H
#define CULENS_VIEWS_PLOT_H

#include "base/text.h"
#include "model/timeline.h"

/* Memory up to `end_ns`, in plain ASCII. A series whose name is NULL is left out. */
void plot_timeline(struct text *out, const struct timeline *timeline, uint64_t end_ns,
		   const char *const names[SERIES]);

#endif
