/* The summary of one recording or several. */
#ifndef CULENS_VIEWS_REPORT_H
#define CULENS_VIEWS_REPORT_H

#include "base/text.h"
#include "model/model.h"

struct recording {
	const char *path;
	const struct model *model;   /* Finished. */
	int64_t started_ns;	     /* Since 1970; 0 if that is not known. */
	LIST(const char *) problems; /* With the file. */
};

void report_text(struct text *out, const struct recording *recordings, size_t count, bool all);
void report_json(struct text *out, const struct recording *recordings, size_t count);

#endif
