/* --guard: an algorithm search leaves its output as it found it. */
#ifndef CULENS_AGENT_GUARD_H
#define CULENS_AGENT_GUARD_H

#include "agent/bindings.h"

/* Makes one of the three cudnnFindConvolution*AlgorithmEx calls. Holds nothing afterwards. */
int guard_search(enum api_row search, void *real, const struct cpu_arguments *arguments);

#endif
