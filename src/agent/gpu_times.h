/*
 * When CUPTI times the device for culens: from cuInit or the window's start, until the window's
 * end, the process's, or another profiler's first move. All of these keep errno.
 */
#ifndef CULENS_AGENT_GPU_TIMES_H
#define CULENS_AGENT_GPU_TIMES_H

/* After a cuInit that succeeded. */
void gpu_times_start(void);

/* Leaves CUPTI as a profiler expects to find it, for good. */
void gpu_times_step_aside(void);

/* Waits briefly for the last of them. Safe in a signal handler and after vfork. */
void gpu_times_finish(void);

#endif
