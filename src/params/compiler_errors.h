/* The kernels that a compiler's log says are over the limit. It gives their totals alone. */
#ifndef CULENS_PARAMS_COMPILER_ERRORS_H
#define CULENS_PARAMS_COMPILER_ERRORS_H

#include "params/catalog.h"

void compiler_errors_read(const char *log, size_t length, struct catalog *catalog);

/* Whether a kernel came from there, and so has one parameter that stands for them all. */
bool compiler_errors_gave(const struct signature *kernel);

#endif
