/* Reads --inject FUNCTIONS:error=RESULT[:when=FIRST[..LAST][+[STEP]]] */
#ifndef CULENS_CLI_INJECTIONS_H
#define CULENS_CLI_INJECTIONS_H

#include "cli/options.h"
#include "recorder/recorder.h"

option_setter add_injection; /* struct injections */

/* Turns the specs into plans. */
int injections_compile(struct injections *injections, struct error *err);

#endif
