/* Commands that start a program where the agent does not follow: in a container, or elsewhere. */
#ifndef CULENS_VIEWS_LAUNCHERS_H
#define CULENS_VIEWS_LAUNCHERS_H

#include "base/text.h"
#include "model/process.h"

/* If the command is one of those, says on lines of their own where to put culens instead. */
void launchers_advise(struct text *out, const char *prefix, struct words command);

#endif
