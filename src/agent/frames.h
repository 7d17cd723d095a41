/* Publishes what a frame is, once for each ring. A key is 0 if it was dropped. */
#ifndef CULENS_AGENT_FRAMES_H
#define CULENS_AGENT_FRAMES_H

#include <limits.h>

#include "agent/known.h"
#include "agent/objects.h"
#include "agent/python.h"
#include "format/record.h"

/* Kept off the stack, which may be a small one. */
union frame_scratch {
	struct python_source source;
	char path[2 * PATH_MAX];
	struct native_frame frames[STACK_MAX_FRAMES];
};

uint64_t frames_define_object(struct known *known, union frame_scratch *scratch,
			      const struct object *object, uintptr_t inside);
uint64_t frames_define_native(struct known *known, union frame_scratch *scratch, uintptr_t resume);
uint64_t frames_define_python(struct known *known, union frame_scratch *scratch,
			      const struct python_frame *frame);

/* These publish whether or not it is known. The first returns the frame's key. */
uint64_t frames_publish(const struct record_frame *frame);
bool frames_publish_place(union frame_scratch *scratch, uint64_t frame, int index,
			  const char *function, const char *file, int line);

#endif
