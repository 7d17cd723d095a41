/* hang: the one rule that compares processes. */
#ifndef CULENS_CHECKS_HANG_H
#define CULENS_CHECKS_HANG_H

#include "checks/checks.h"

/* Adds its findings on the jobs of the verdicts' roll; and to that, ranks that are only behind. */
void hang_check(struct verdicts *verdicts, const struct check_options *options);

#endif
