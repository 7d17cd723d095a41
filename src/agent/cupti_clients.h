/* CUPTI serves one profiler. These see another begin, by the functions that it must call first. */
#ifndef CULENS_AGENT_CUPTI_CLIENTS_H
#define CULENS_AGENT_CUPTI_CLIENTS_H

#include <stdbool.h>

/* Whether it is one of those. Profilers look them up only when they are about to start. */
bool cupti_clients_watch(const char *name);

#endif
