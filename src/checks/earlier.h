/* Findings on failures, to and from the form in which a trimmed recording keeps them. */
#ifndef CULENS_CHECKS_EARLIER_H
#define CULENS_CHECKS_EARLIER_H

#include "model/model.h"

/* Judges one process's failures, with nothing suppressed, and writes the verdicts. */
void earlier_write(struct model *model, struct process *process, struct event_sink to);

#endif
