/* The order in which the loader searches objects, as it binds another object's symbols. */
#ifndef CULENS_AGENT_SCOPES_H
#define CULENS_AGENT_SCOPES_H

#include <stdint.h>

#include "agent/objects.h"

#define SCOPE_UNSEEN UINT32_MAX

/*
 * The lower, the sooner `user` meets `candidate`. All rank alike under a loader whose lists are not
 * recognised. For a visitor of objects_visit only, since nothing is unloaded during that.
 */
uint32_t scopes_rank(const struct object *user, const struct object *candidate);

#endif
