/* Chooses kernels by any of the names that they go by. */
#ifndef CULENS_PARAMS_PATTERN_H
#define CULENS_PARAMS_PATTERN_H

#include "params/spelling.h"

/*
 * Whether the text, as it is or as a glob, is the kernel's symbol, or its name with or without
 * parameters, template arguments and namespaces; or ends in its tag.
 */
bool pattern_matches(const char *pattern, const struct spelling *spelling, const char *symbol);

/* Adds the name without any of those: "scale". */
void pattern_plain_name(struct text *out, const struct spelling *spelling);

#endif
