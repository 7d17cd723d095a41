/* CUPTI serves one profiler. These see another begin, by the functions that it must call first. */
#ifndef CULENS_AGENT_CUPTI_CLIENTS_H
#define CULENS_AGENT_CUPTI_CLIENTS_H

#include <stdbool.h>

bool cupti_clients_watch(const char *name);

/* What to hand the program, which has looked up such a name and found that. */
void *cupti_clients_entry(const char *name, void *found);

#endif
