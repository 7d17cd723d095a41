/*
 * The hooks of --host: malloc's family and anonymous mappings. C++'s new ends in malloc. It is not
 * hooked itself, since a library with a new of its own would then get another's.
 */
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "agent/blocks.h"
#include "agent/installed.h"
#include "agent/julia.h"
#include "agent/own_recorder.h"
#include "agent/python.h"
#include "agent/shared_file.h"
#include "agent/stacks.h"

#define EXPORT __attribute__((visibility("default")))

/* Calls the next definition. What that gets from the other hooks is its own affair. */
#define REAL(name, ...)                                                                            \
	__extension__({                                                                            \
		static void *_Atomic cache;                                                        \
		void *function = relaxed_load(&cache);                                             \
		__attribute__((cleanup(leave_allocator), unused)) bool was_inside =                \
			enter_allocator();                                                         \
                                                                                                   \
		if (unlikely(!function))                                                           \
			function = objects_libc_function(#name, &cache);                           \
		((__typeof__(name) *)function)(__VA_ARGS__);                                       \
	})

static bool started;
/* Else it is a shell, a compiler or the like, and is left alone until it uses CUDA. */
static bool tracks_at_once;
static _Thread_local bool in_allocator __attribute__((tls_model("initial-exec")));

static ALWAYS_INLINE bool enter_allocator(void)
{
	bool was_inside = in_allocator;

	in_allocator = true;
	return was_inside;
}

static ALWAYS_INLINE void leave_allocator(const bool *was_inside)
{
	in_allocator = *was_inside;
}

/* Until now, libc may not have been ready for what the agent asks of it. */
__attribute__((constructor)) static void start_tracking(void)
{
	struct definition runtime;
	struct object allocator;

	started = shared_folder_is_set() || own_recorder_is_wanted();
	tracks_at_once = started && (!loaded_path_is_installed("") ||
				     objects_first_definition(PYTHON_LOOP, &runtime) ||
				     objects_first_definition(JULIA_START, &runtime));
	/* Now, since it registers handlers, and libc calls malloc while it holds their locks. */
	if (tracks_at_once)
		image_attach();
	if (tracks_at_once && object_at(objects_next_symbol("malloc"), &allocator) &&
	    object_symbol(&allocator, "_Znwm"))
		image_note(
			NOTE_LIMIT,
			"this program's allocator has a new of its own, which --host does not see");
}

/* Whether to record. If so, end() must follow. The agent's own memory is not the program's. */
static ALWAYS_INLINE bool begin(void)
{
	if (unlikely(in_allocator))
		return false;
	if (thread_can_record())
		return !image_is_busy;
	if (!(tracks_at_once || (started && image.epoch)) || image_is_busy ||
	    (self.lane && thread_is_current()))
		return false;
	if (thread_attach())
		return true;
	thread_count_drop();
	return false;
}

/* Inside a driver call, the ring is that call's to give back. */
static ALWAYS_INLINE void end(void)
{
	if (unlikely(self.exiting) && self.open == self.writer.ring->calls)
		thread_detach_if_exiting();
}

static ALWAYS_INLINE void *acquired(enum block_source source, void *address, size_t size,
				    const struct cpu_link *caller)
{
	if (address && address != MAP_FAILED && begin()) {
		struct record_block block = {(uintptr_t)address, size, stacks_take_thinned(caller)};

		blocks_publish(RECORD_ACQUIRE, source, 0, block,
			       likely(image.use_ticks) ? cpu_ticks_late() : image_now(false));
		end();
	}
	return address;
}

#define ALLOCATED(address, size) acquired(BLOCK_HEAP, address, size, CPU_LINK())

/* A bad free of a mapping does no harm, so only the heap's need a stack. */
static ALWAYS_INLINE void releasing(enum block_source source, void *address, size_t size,
				    const struct cpu_link *caller)
{
	if (address && begin()) {
		struct record_block block = {(uintptr_t)address, size, 0};

		if (source < BLOCK_MMAP && python_is_readable_in_release())
			block.stack = stacks_take_short(caller);
		blocks_publish(RECORD_RELEASE, source, 0, block, image_now(false));
		end();
	}
}

EXPORT void *malloc(size_t size)
{
	return ALLOCATED(REAL(malloc, size), size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return ALLOCATED(REAL(calloc, count, size), count * size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATED(REAL(aligned_alloc, alignment, size), size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATED(REAL(memalign, alignment, size), size);
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATED(REAL(valloc, size), size);
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATED(REAL(pvalloc, size), size);
}

EXPORT int posix_memalign(void **out, size_t alignment, size_t size)
{
	int error = REAL(posix_memalign, out, alignment, size);

	if (!error)
		ALLOCATED(*out, size);
	return error;
}

EXPORT void free(void *address)
{
	releasing(BLOCK_HEAP, address, 0, CPU_LINK());
	REAL(free, address);
}

/* If it fails, the old block is acquired again. */
EXPORT void *realloc(void *address, size_t size)
{
	void *moved;

	releasing(BLOCK_REALLOC, address, 0, CPU_LINK());
	moved = REAL(realloc, address, size);
	if (address && !moved && size)
		acquired(BLOCK_REALLOC, address, malloc_usable_size(address), CPU_LINK());
	return acquired(address ? BLOCK_REALLOC : BLOCK_HEAP, moved, size, CPU_LINK());
}

static ALWAYS_INLINE void *note_mapping(void *address, size_t size, int protection, int flags,
					const struct cpu_link *caller)
{
	/* Addresses that cannot be touched are a reservation, and no memory. */
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		return acquired(BLOCK_MMAP, address, size, caller);
	if (flags & MAP_FIXED && address != MAP_FAILED)
		releasing(BLOCK_MMAP, address, size, caller);
	return address;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note_mapping(REAL(mmap, hint, size, protection, flags, fd, offset), size, protection,
			    flags, CPU_LINK());
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
	if ((uintptr_t)address % CPU_PAGE == 0)
		releasing(BLOCK_MMAP, address, size, CPU_LINK());
	return REAL(munmap, address, size);
}

EXPORT void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
	void *target, *moved;
	va_list arguments;

	/* Not only MREMAP_FIXED has it, and where nothing does, libc leaves it unread. */
	va_start(arguments, flags);
	target = va_arg(arguments, void *);
	va_end(arguments);
	releasing(BLOCK_MREMAP, address, old_size, CPU_LINK());
	moved = REAL(mremap, address, old_size, size, flags, target);
	if (moved == MAP_FAILED)
		acquired(BLOCK_MREMAP, address, old_size, CPU_LINK());
	return acquired(BLOCK_MREMAP, moved, size, CPU_LINK());
}
