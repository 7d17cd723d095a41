/* Which rank of a job died first, where that can be told. */
#ifndef CULENS_CHECKS_DEATHS_H
#define CULENS_CHECKS_DEATHS_H

#include "checks/roll.h"

/* Adds it to the roll as an odd rank. */
void deaths_find_first(struct roll *roll, const struct job *job);

#endif
