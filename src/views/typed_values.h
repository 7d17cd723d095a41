/* What a launch gave its kernel, by name and type. Both take a VALUE_PARAMS that has types. */
#ifndef CULENS_VIEWS_TYPED_VALUES_H
#define CULENS_VIEWS_TYPED_VALUES_H

#include "base/text.h"
#include "model/value.h"

/* "[n=1024, grid={nx=64, ...}]". If verbose, nothing is cut, and each has its type. */
void typed_values_text(struct text *out, const struct value *params, bool verbose);

/* The member "named_params". */
void typed_values_json(struct text *out, const struct value *params);

#endif
