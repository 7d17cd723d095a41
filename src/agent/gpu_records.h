/* What CUPTI tells, as records: the id of each launch, and its buffers of finished work. */
#ifndef CULENS_AGENT_GPU_RECORDS_H
#define CULENS_AGENT_GPU_RECORDS_H

#include "agent/cupti_api.h"
#include "format/record.h"

/* Reserves the pool. Work from before now has no sound time. */
bool gpu_records_prepare(void);

cupti_callback gpu_records_link;
cupti_request gpu_records_lend;
cupti_complete gpu_records_deliver;

/* Whether CUPTI has any of the buffers. */
bool gpu_records_are_lent(void);

void gpu_records_tell(enum timing_event event, uint64_t first, uint64_t second);

/* After each flush: tells of what has been lost, and fits the buffers to the rate. */
void gpu_records_end_period(void);

#endif
