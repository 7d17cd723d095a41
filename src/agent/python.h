/*
 * The calling thread's Python frames, read from the interpreter's memory. The thread is in our
 * hook, so they cannot change, and the GIL is not needed. Nothing here allocates, locks or
 * changes errno, but for finding the interpreter. In a process with no CPython, or one of an
 * unknown version, there are no frames; nor are there once it has begun to finalise.
 */
#ifndef CULENS_AGENT_PYTHON_H
#define CULENS_AGENT_PYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PYTHON_LOOP "_PyEval_EvalFrameDefault"
#define PYTHON_MAX_TEXT 1024

struct python_frame {
	const void *code;
	uint64_t identity; /* Differs wherever the place may, even if `code` is reused. */
	uint32_t offset;   /* Of the instruction, in bytes. */
	uint32_t inward;   /* See python_place_frames. */
	uintptr_t loop;	   /* Private: a local of the interpreter loop that runs it, or 0. */
};

struct python_source {
	char function[PYTHON_MAX_TEXT], file[PYTHON_MAX_TEXT]; /* UTF-8, cut to fit. */
	uint32_t line;
};

/* A frame of the thread's own stack. */
struct native_frame {
	uintptr_t resume; /* The return address into it. */
	uintptr_t bottom; /* Its stack pointer: its locals lie between this and the next one's. */
};

/* Looks for an interpreter, unless one is known. Call it again once libraries have changed. */
void python_find(void);

/* The same, if this object is one that matters and is not known yet. Else it takes no lock. */
struct object;
void python_find_in(const struct object *object);

/* The version of an interpreter that was found but cannot be read, such as "3.8". Else NULL. */
const char *python_unsupported(void);

/*
 * Whether a hook on free or munmap may ask for frames. Not once greenlet is loaded, which frees
 * memory when it has overwritten the C stack and the interpreter still points into it. Such a hook
 * must ask before it releases, since what goes may be the innermost frame.
 */
bool python_is_readable_in_release(void);

struct python_top {
	const void *frame; /* The innermost, or NULL. */
	bool has_state;	   /* The interpreter knows this thread, which may be running no frame. */
};

struct python_top python_top(void);

/* Stands for the identities of the innermost `limit` frames. 0 if there are none. */
uint64_t python_stack_hash(size_t limit);

/* The same, given the innermost frame, which is not NULL. */
uint64_t python_hash_from(const void *frame, size_t limit);

/* Innermost first. Returns how many. */
size_t python_frames(struct python_frame *frames, size_t limit);

/*
 * Sets each frame's `inward` to the number of native frames that are further in than it: those
 * before the interpreter loop that runs it. The numbers never fall.
 */
void python_place_frames(struct python_frame *frames, size_t count,
			 const struct native_frame *native, size_t native_count);

/* Only in the hook that got the frame. The line is 0 where Python has none. */
void python_describe(const struct python_frame *frame, struct python_source *source);

#endif
