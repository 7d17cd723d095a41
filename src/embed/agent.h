/* The preloaded agent's functions. They are weak: in a process without it, each is NULL. */
#ifndef CULENS_EMBED_AGENT_H
#define CULENS_EMBED_AGENT_H

#include "agent/program_api.h"

#pragma weak culens_agent_ask
#pragma weak culens_agent_farewell
#pragma weak culens_agent_folder
#pragma weak culens_agent_mark

#endif
