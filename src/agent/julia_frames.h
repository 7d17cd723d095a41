/* Names for the frames of code that Julia has compiled, and for top-level code that it has not. */
#ifndef CULENS_AGENT_JULIA_FRAMES_H
#define CULENS_AGENT_JULIA_FRAMES_H

#include "agent/frames.h"
#include "agent/julia.h"

#define JULIA_MAX_UNNAMED 1024

/* Frames that have been published, and wait for a moment at which Julia can be asked. */
struct julia_unnamed {
	size_t count;
	uintptr_t resumes[JULIA_MAX_UNNAMED];
};

/* The top-level statement that a stack is in. Without one, the file is NULL. */
struct julia_statement {
	const char *file;
	int line;
	size_t index; /* Of the native frame that evaluates it. */
};

/* As frames_define_native, for any frame of a process that has Julia. */
uint64_t julia_define_frame(struct known *known, union frame_scratch *scratch,
			    struct julia_unnamed *unnamed, uintptr_t resume);

/* Publishes their places, if it is safe now. It may change errno. */
void julia_name_frames(struct julia_unnamed *unnamed, union frame_scratch *scratch);

struct julia_statement julia_statement_in(const struct native_frame *frames, size_t count);

/* The key of a frame that stands for it; or 0 if it has no place, or was dropped. */
uint64_t julia_define_statement(struct known *known, union frame_scratch *scratch,
				struct julia_statement statement);

#endif
