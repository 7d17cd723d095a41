/* The driver's error log, which says in words why a call failed. */
#ifndef CULENS_AGENT_DRIVER_LOG_H
#define CULENS_AGENT_DRIVER_LOG_H

#include <stdint.h>

void driver_log_subscribe(void);

/* Replaces a callback of the program's by one that spares it the lines of the agent's own calls. */
void driver_log_shield(uint64_t *callback, uint64_t *user_data);

#endif
