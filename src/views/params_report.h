/* All that `culens params` prints. */
#ifndef CULENS_VIEWS_PARAMS_REPORT_H
#define CULENS_VIEWS_PARAMS_REPORT_H

#include "params/ranking.h"
#include "params/spelling.h"
#include "views/params.h"

struct params_report {
	const struct ranking *ranking;
	size_t shown; /* Its first entries. */
	struct speller *speller;
	struct tree_style style;
	bool wants_trees; /* For all that are shown. */
	struct text_sink sink;
};

/* Both return 0, or what the sink failed with. */
int params_report_text(const struct params_report *report);
int params_report_json(const struct params_report *report);

/* Parts of the text. */
void params_table_text(struct text *out, const struct params_report *report);
void params_name_text(struct text *out, const struct params_report *report,
		      const struct signature *kernel);

/* "sm_80,90a compute_90"; past `most` of them, "sm_50..121 (14)". */
void params_targets_text(struct text *out, const struct ranked *entry, size_t most);

/* "a.o", or "a.o and others". Nothing where it is not known. */
void params_origins_text(struct text *out, const struct ranked *entry, size_t width);

#endif
