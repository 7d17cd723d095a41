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
	struct definition python;
	struct object allocator;

	started = shared_folder_is_set();
	tracks_at_once = started &&
			 (!path_is_installed("") || objects_first_definition(PYTHON_LOOP, &python));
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

static ALWAYS_INLINE uint64_t time_of(enum record_kind kind)
{
	if (unlikely(!image.use_ticks))
		return image_now(false);
	return kind == RECORD_ACQUIRE ? cpu_ticks_late() : cpu_ticks();
}

static ALWAYS_INLINE void *note(enum record_kind kind, enum block_source source, void *address,
				size_t size, struct cpu_frame caller)
{
	if (address && address != MAP_FAILED && begin()) {
		struct record_block block = {(uintptr_t)address, size, 0};

		if (kind == RECORD_ACQUIRE)
			block.stack = stacks_take_thinned(caller);
		else if (source == BLOCK_HEAP && python_is_readable_in_release())
			block.stack = stacks_take_short(caller);
		blocks_publish(kind, source, 0, block, time_of(kind));
		end();
	}
	return address;
}

#define ALLOCATED(address, size) note(RECORD_ACQUIRE, BLOCK_HEAP, address, size, CPU_CALLER())

/*
 * Whether the old block goes is known only afterwards, so its release is published late, with the
 * time from before. `when` is 0 if nothing is being recorded.
 */
static void *note_move(enum block_source source, struct record_block old, struct record_block new,
		       uint64_t when, struct cpu_frame caller)
{
	if (when && begin()) {
		old.stack = new.stack = stacks_take_thinned(caller);
		if (old.address)
			blocks_publish(RECORD_RELEASE, source, 0, old, when);
		if (new.address)
			blocks_publish(RECORD_ACQUIRE, source, 0, new, time_of(RECORD_ACQUIRE));
		end();
	}
	return (void *)new.address;
}

static uint64_t time_before_move(void)
{
	uint64_t when = 0;

	if (begin()) {
		when = time_of(RECORD_RELEASE);
		end();
	}
	return when;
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
	note(RECORD_RELEASE, BLOCK_HEAP, address, 0, CPU_CALLER());
	REAL(free, address);
}

EXPORT void *realloc(void *address, size_t size)
{
	struct record_block old = {.address = (uintptr_t)address};
	uint64_t when = time_before_move();
	void *moved = REAL(realloc, address, size);

	if (!moved && size)
		return NULL;
	return note_move(old.address ? BLOCK_REALLOC : BLOCK_HEAP, old,
			 (struct record_block){(uintptr_t)moved, size, 0}, when, CPU_CALLER());
}

static ALWAYS_INLINE void *note_mapping(void *address, size_t size, int protection, int flags,
					struct cpu_frame caller)
{
	/* Addresses that cannot be touched are a reservation, and no memory. */
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		return note(RECORD_ACQUIRE, BLOCK_MMAP, address, size, caller);
	return flags & MAP_FIXED ? note(RECORD_RELEASE, BLOCK_MMAP, address, size, caller)
				 : address;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note_mapping(REAL(mmap, hint, size, protection, flags, fd, offset), size, protection,
			    flags, CPU_CALLER());
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
	if ((uintptr_t)address % CPU_PAGE == 0)
		note(RECORD_RELEASE, BLOCK_MMAP, address, size, CPU_CALLER());
	return REAL(munmap, address, size);
}

EXPORT void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
	uint64_t when = time_before_move();
	void *target, *moved;
	va_list arguments;

	/* Not only MREMAP_FIXED has it, and where nothing does, libc leaves it unread. */
	va_start(arguments, flags);
	target = va_arg(arguments, void *);
	va_end(arguments);
	moved = REAL(mremap, address, old_size, size, flags, target);
	if (moved == MAP_FAILED)
		return moved;
	return note_move(BLOCK_MREMAP, (struct record_block){(uintptr_t)address, old_size, 0},
			 (struct record_block){(uintptr_t)moved, size, 0}, when, CPU_CALLER());
}
