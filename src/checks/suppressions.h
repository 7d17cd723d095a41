/* Findings that the user knows of. A line is `RULE: PATTERN; PATTERN...`: see docs/findings.md. */
#ifndef CULENS_CHECKS_SUPPRESSIONS_H
#define CULENS_CHECKS_SUPPRESSIONS_H

#include "base/error.h"
#include "checks/finding.h"

/* A zeroed struct has none. */
struct suppressions {
	LIST(struct suppression *) list;
};

/* Adds those of a file. An error names the line. */
int suppressions_read(struct suppressions *suppressions, const char *path, struct error *err);
bool suppressions_match(const struct suppressions *suppressions, const struct finding *finding);

/* Appends a comment and a line that matches the finding, and stays true as lines move. */
void suppression_write(struct text *out, const struct finding *finding);
void suppressions_free(struct suppressions *suppressions);

#endif
