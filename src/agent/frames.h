/* Publishes what a frame is, once for each ring. Both return its key, or 0 if it was dropped. */
#ifndef CULENS_AGENT_FRAMES_H
#define CULENS_AGENT_FRAMES_H

#include <limits.h>

#include "agent/known.h"
#include "agent/python.h"

/* Kept off the stack, which may be a small one. */
union frame_scratch {
	struct python_source source;
	char path[2 * PATH_MAX];
};

uint64_t frames_define_native(struct known *known, union frame_scratch *scratch, uintptr_t resume);
uint64_t frames_define_python(struct known *known, union frame_scratch *scratch,
			      const struct python_frame *frame);

#endif
