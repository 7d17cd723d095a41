/* What a finding about a failure has besides: its log, other places, and its numbers. */
#ifndef CULENS_VIEWS_INCIDENTS_H
#define CULENS_VIEWS_INCIDENTS_H

#include "checks/finding.h"

/* Lines, indented. */
void incident_text(struct text *out, const struct finding *finding);

/* Members of the finding's object. */
void incident_json(struct text *out, const struct finding *finding);

/* Parts of those, for a finding that has no incident. The members are "figures" and "related". */
void mentions_text(struct text *out, const struct finding *finding);
void mentions_json(struct text *out, const struct finding *finding);

#endif
