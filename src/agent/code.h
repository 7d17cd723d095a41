/*
 * Calls that load, link or compile device code. The recorder is shown code that was refused, to
 * learn why, and code that may have debug information, to name its kernels' parameters.
 */
#ifndef CULENS_AGENT_CODE_H
#define CULENS_AGENT_CODE_H

#include "agent/bindings.h"

/* Makes the call, and leaves errno to it. */
int code_call(uint32_t row, void *real, struct cpu_arguments *arguments);

/* Adds the targets of a library's code to the evidence, if that is still there. */
void code_tell_targets(uint64_t library);

#endif
