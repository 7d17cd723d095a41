/* What `culens explain` prints: each rule's section of docs/rules, as plain text. */
#ifndef CULENS_VIEWS_EXPLANATION_H
#define CULENS_VIEWS_EXPLANATION_H

#include "checks/finding.h"

/* The Markdown of all the pages, which the build puts here. */
extern const unsigned char rule_pages[];

void explanation_text(struct text *out, enum rule rule, bool colour);

/* Each rule, with the paragraph that opens its section. */
void explanation_list(struct text *out, bool colour);

#endif
