/* Between these two, no question of the agent's can break a capture, on this thread or another. */
#ifndef CULENS_AGENT_RELAXED_H
#define CULENS_AGENT_RELAXED_H

#include "agent/call.h"

/* From cuda.h. */
#define CAPTURE_MODE_RELAXED 2

/* Returns what relaxed_end needs. */
static inline int relaxed_begin(void)
{
	int mode = CAPTURE_MODE_RELAXED;

	call_own(API_cuThreadExchangeStreamCaptureMode, (uintptr_t)&mode, 0, 0, 0);
	return mode;
}

static inline void relaxed_end(int mode)
{
	if (mode != CAPTURE_MODE_RELAXED)
		call_own(API_cuThreadExchangeStreamCaptureMode, (uintptr_t)&mode, 0, 0, 0);
}

#endif
