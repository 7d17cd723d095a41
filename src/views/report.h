/* The summary of one recording or several. */
#ifndef CULENS_VIEWS_REPORT_H
#define CULENS_VIEWS_REPORT_H

#include "checks/checks.h"
#include "model/recording.h"

void report_text(struct text *out, const struct recording *recordings, size_t count,
		 const struct verdicts *verdicts, bool all, bool colour);
void report_json(struct text *out, const struct recording *recordings, size_t count,
		 const struct verdicts *verdicts, bool all);
void report_json_members(struct text *out, const struct recording *recordings, size_t count,
			 const struct verdicts *verdicts, bool all);

/* What the text has in the place of each of many recordings. */
void report_digest(struct text *out, const struct recording *recordings, size_t count,
		   const struct roll *roll);

bool recording_is_complete(const struct recording *recording);

/* The elements of "closed_pools" for the recording with that index. */
void report_closed_pools(struct text *out, const struct recording *recording, size_t index);

#endif
