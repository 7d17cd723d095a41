/* How a kernel's parameters could be made to fit, with the arithmetic. */
#ifndef CULENS_PARAMS_ADVICE_H
#define CULENS_PARAMS_ADVICE_H

#include "params/limit.h"

/*
 * Adds a line for each remedy, the best first. A kernel that fits gets one, on the room that is
 * left. Fit for a terminal.
 */
void advice_text(struct text *out, const struct signature *kernel, const struct limit *limit);

/* The same as the member "advice", in an object that is open. */
void advice_json(struct text *out, const struct signature *kernel, const struct limit *limit);

#endif
