/* What a running program is told when it asks. */
#ifndef CULENS_VIEWS_ANSWER_H
#define CULENS_VIEWS_ANSWER_H

#include "format/question.h"
#include "views/report.h"

/* With its first line. The model has come past the time of the question. */
void answer_question(struct text *out, const struct question *question,
		     const struct recording *recording, const struct check_options *options);

#endif
