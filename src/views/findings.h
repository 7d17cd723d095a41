/* Findings, as text, as JSON and as suppressions. Notes are left out unless `all` is set. */
#ifndef CULENS_VIEWS_FINDINGS_H
#define CULENS_VIEWS_FINDINGS_H

#include "checks/checks.h"

#define FINDINGS_MOST_SHOWN 10

/* The ten that matter most, and a line on the rest. Each starts after `prefix`. */
void findings_text(struct text *out, const char *prefix, const struct verdicts *verdicts, bool all,
		   bool colour);

/* Parts of that: one finding, its first line, those up to its fix, and those on what is not listed.
 */
void finding_text(struct text *out, const struct finding *finding, bool colour);
void finding_headline(struct text *out, const struct finding *finding, bool colour);
void finding_evidence_text(struct text *out, const struct finding *finding, bool colour);
void findings_footnotes(struct text *out, const char *prefix, const struct verdicts *verdicts,
			bool all);

/* The members "findings", "survivors" and "suppressed". */
void findings_json(struct text *out, const struct verdicts *verdicts, bool all);
void findings_as_suppressions(struct text *out, const struct verdicts *verdicts, bool all);

#endif
