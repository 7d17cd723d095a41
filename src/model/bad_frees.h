/* Finds out what a release that went wrong was handed. */
#ifndef CULENS_MODEL_BAD_FREES_H
#define CULENS_MODEL_BAD_FREES_H

#include "model/estate.h"

/* Adds it to the holdings. `even_if_unknown`: also where its value was never seen. */
void bad_frees_explain(struct estate *estate, const struct deed *release, bool even_if_unknown);

#endif
