#ifndef CULENS_AGENT_PROC_ADDRESS_H
#define CULENS_AGENT_PROC_ADDRESS_H

#include <stdint.h>

/* Replaces the pointer that a successful cuGetProcAddress has given by a stub. */
void proc_address_wrap(const char *base_name, void **pointer, int version, uint64_t flags);

#endif
