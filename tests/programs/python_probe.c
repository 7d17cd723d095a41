/*
 * Preloaded into an interpreter, it lets Python code ask what agent/python.h sees. With
 * PROBE_HOOKS set it also looks from inside every allocation and release, and aborts on nonsense.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "agent/python.h"
#include "base/macros.h"

#define MAX_FRAMES 4096
#define HOOK_FRAMES 6
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition "\n"))

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static bool hooks_on;
_Atomic long probe_stacks_in_hooks;

__attribute__((constructor)) static void start(void)
{
	python_find();
	hooks_on = getenv("PROBE_HOOKS");
}

static void fail(const char *condition)
{
	syscall(SYS_write, STDERR_FILENO, condition, strlen(condition));
	abort();
}

static void look(void)
{
	struct python_frame frames[HOOK_FRAMES];
	struct python_source source;
	int error = errno;
	uint64_t hash;
	size_t count;

	if (!hooks_on)
		return;
	hash = python_stack_hash(64);
	count = python_frames(frames, HOOK_FRAMES);
	CHECK(hash || !count);
	python_place_frames(frames, count, NULL, 0);
	for (size_t i = 0; i < count; i++) {
		python_describe(&frames[i], &source);
		CHECK(frames[i].inward == 0 && source.line < 100000);
		CHECK(source.file[0] && source.function[0]);
	}
	CHECK(errno == error);
	probe_stacks_in_hooks += count > 0;
}

static void *look_after(void *result)
{
	look();
	return result;
}

void *malloc(size_t size)
{
	look();
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return look_after(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	look();
	return look_after(__libc_realloc(old, size));
}

void free(void *block)
{
	if (python_is_readable_in_release())
		look();
	__libc_free(block);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return look_after((void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return mmap(address, size, protection, flags, fd, offset);
}

int munmap(void *address, size_t size)
{
	if (python_is_readable_in_release())
		look();
	return syscall(SYS_munmap, address, size);
}

struct native_stack {
	struct native_frame frames[MAX_FRAMES];
	bool is_marker[MAX_FRAMES];
	size_t count, limit;
};

/* A native frame for tests to find among Python's. */
NEVER_INLINE void probe_call(void (*function)(void))
{
	function();
	__asm__ volatile(""); /* No tail call. */
}

static _Unwind_Reason_Code add_native(struct _Unwind_Context *context, void *argument)
{
	struct native_stack *stack = argument;

	if (stack->count == stack->limit)
		return _URC_END_OF_STACK;
	stack->is_marker[stack->count] = _Unwind_GetRegionStart(context) == (uintptr_t)probe_call;
	stack->frames[stack->count++] =
		(struct native_frame){_Unwind_GetIP(context), _Unwind_GetCFA(context)};
	return _URC_NO_REASON;
}

/* A line for each frame: file, function, line, identity, inward, and the markers further in. */
void probe_stack(char *out, size_t size, size_t limit, size_t native_limit)
{
	struct python_frame frames[MAX_FRAMES];
	struct native_stack native = {.limit = LEAST(native_limit, MAX_FRAMES)};
	size_t count = python_frames(frames, LEAST(limit, MAX_FRAMES)), at = 0, markers = 0;
	FILE *text = fmemopen(out, size, "w");
	struct python_source source;

	_Unwind_Backtrace(add_native, &native);
	python_place_frames(frames, count, native.frames, native.count);
	for (size_t i = 0; i < count; i++) {
		CHECK(frames[i].inward >= at && frames[i].inward <= native.count);
		while (at < frames[i].inward)
			markers += native.is_marker[at++];
		python_describe(&frames[i], &source);
		fprintf(text, "%s\t%s\t%u\t%lu\t%u\t%zu\n", source.file, source.function,
			source.line, frames[i].identity, frames[i].inward, markers);
	}
	fclose(text);
}

/* For a daemon thread, which then runs on through finalisation. */
void probe_allocate_for_ever(void)
{
	for (;;) {
		void *volatile block = malloc(64);

		free(block);
	}
}
