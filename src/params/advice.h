/* How a kernel's parameters could be made to fit, with the arithmetic. */
#ifndef CULENS_PARAMS_ADVICE_H
#define CULENS_PARAMS_ADVICE_H

#include "params/limit.h"

/* Adds a line for each remedy that helps, the best first. Fit for a terminal. */
void advice_text(struct text *out, const struct signature *kernel, const struct limit *limit);

#endif
