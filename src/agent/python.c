#include "agent/python.h"

#include "agent/peek.h"
#include "agent/python_layout.h"

enum {
	OWNER_GENERATOR = 1,
	OWNER_FIRST_SHIM = 3
};

#define CODE_UNIT 2
#define POINTER_TAGS 3UL

struct walk {
	const char *frame;
	const char *cframe; /* In 3.10 to 3.12. */
	bool has_state;
};

static ALWAYS_INLINE struct walk start_walk(void)
{
	const char *finalizing = atomic_load_explicit(&python.finalizing, memory_order_acquire);
	const struct python_layout *layout = &python.layout;
	struct walk walk = {0};
	const char *thread;

	/* dlclose frees memory after it has unmapped, and so before python_find can be called. */
	if (!finalizing || (unlikely(python.may_unload) && !peek_is_readable(finalizing, 1)))
		return walk;
	if (!python_is_alive(finalizing) || !SHARED(int, finalizing, -python.started_before))
		return walk;
	thread = python.thread_state();
	if (!thread)
		return walk;
	walk.has_state = true;
	if (layout->thread.cframe)
		walk.cframe = SHARED(const char *, thread, layout->thread.cframe);
	if (layout->thread.frame)
		walk.frame = SHARED(const char *, thread, layout->thread.frame);
	/* Finalisation may have freed the state meanwhile. It leaves the frames where they are. */
	if (!python_is_alive(finalizing))
		return (struct walk){0};
	if (!layout->thread.frame && walk.cframe)
		walk.frame = POINTER(walk.cframe, layout->cframe.frame);
	return walk;
}

/* Free-threaded 3.14 gives threads their own copies. Any thread may replace the list of them. */
static const char *bytecode_copy(const char *code, int32_t index)
{
	const char *copies, *bytecode;

	do {
		copies = SHARED(const char *, code, python.layout.code.copies);
		bytecode = SHARED(const char *, copies, sizeof(size_t) + index * sizeof(char *));
	} while (copies != SHARED(const char *, code, python.layout.code.copies));
	return bytecode;
}

static ALWAYS_INLINE bool is_shim(const struct python_layout *layout, const char *frame)
{
	return FIELD(uint8_t, frame, layout->frame.owner) >= OWNER_FIRST_SHIM;
}

static ALWAYS_INLINE const char *code_of(const struct python_layout *layout, const char *frame)
{
	return (const char *)(FIELD(uintptr_t, frame, layout->frame.code) & ~POINTER_TAGS);
}

/*
 * 3.11.0 releases a frame's code before it unlinks the frame. The count of references is then 0,
 * until an allocator puts its own pointers over the header.
 */
static bool code_is_released(const char *code)
{
	return FIELD(uint64_t, code, 0) - 1 >= INT32_MAX || POINTER(code, 8) != python.code_type;
}

/* In bytes. Returns false if the frame has yet to reach the first instruction that counts. */
static ALWAYS_INLINE bool read_offset(const struct python_layout *layout, const char *frame,
				      const char *code, int32_t *offset)
{
	const char *bytecode = code + layout->code.size;

	if (layout->minor < 11) {
		*offset = FIELD(int, frame, layout->frame.instruction) *
			  (layout->minor == 9 ? 1 : CODE_UNIT);
		return true;
	}
	if (layout->code.copies && FIELD(int32_t, frame, layout->frame.copy_index))
		bytecode = bytecode_copy(code, FIELD(int32_t, frame, layout->frame.copy_index));
	*offset = POINTER(frame, layout->frame.instruction) - bytecode;
	return likely(*offset >= FIELD(int, code, layout->code.first_traceable) * CODE_UNIT) ||
	       FIELD(uint8_t, frame, layout->frame.owner) == OWNER_GENERATOR;
}

/* Returns whether a traceback shows the frame. Leaves `inward` and `loop` alone. */
static ALWAYS_INLINE bool read_frame(const struct python_layout *layout, uint64_t life,
				     const char *frame, struct python_frame *out)
{
	const char *code = code_of(layout, frame);
	bool numbered = layout->minor >= 12;
	uint64_t number, which;
	int32_t offset;

	if (numbered ? is_shim(layout, frame) : layout->minor == 11 && code_is_released(code))
		return false;
	if (!read_offset(layout, frame, code, &offset))
		return false;
	/* An interpreter counts the code objects that it makes, and gives 0 once it has run out. */
	number = numbered ? FIELD(uint32_t, code, layout->code.version) : 0;
	which = likely(number) ? (uintptr_t)code + life : python_hash_source(code);
	out->code = code;
	out->offset = offset;
	out->identity = python_mix(which, number << 32 | out->offset);
	return true;
}

/* This chain is quicker than that of the frames, which it overlaps. */
static ALWAYS_INLINE uint64_t add_to_hash(uint64_t hash, uint64_t identity)
{
	return hash * 0x2545f4914f6cdd1d + identity;
}

static NEVER_INLINE uint64_t hash_any_frames(const char *frame, size_t limit)
{
	const struct python_layout layout = python.layout;
	uint64_t life = atomic_load_explicit(&python.life, memory_order_relaxed), hash = 0;

	for (; frame && limit; frame = POINTER(frame, layout.frame.previous)) {
		struct python_frame read;

		if (read_frame(&layout, life, frame, &read)) {
			hash = add_to_hash(hash, read.identity);
			limit--;
		}
	}
	return hash;
}

/*
 * Where code is numbered and has one copy of its bytecode, the number and the address of the
 * instruction tell the place. In a stack that fits the limit whole it does not matter which frames
 * count, so this reads one line of each code object, and not two.
 */
static ALWAYS_INLINE uint64_t hash_plain_frames(const char *innermost, size_t limit)
{
	const struct python_layout *layout = &python.layout;
	uint64_t life = atomic_load_explicit(&python.life, memory_order_relaxed), hash = 0;
	const char *frame = innermost;

	for (size_t left = limit; frame && left; frame = POINTER(frame, layout->frame.previous)) {
		uint32_t number;

		if (is_shim(layout, frame))
			continue;
		number = FIELD(uint32_t, code_of(layout, frame), layout->code.version);
		if (unlikely(!number))
			break;
		hash = add_to_hash(
			hash, python_mix(FIELD(uintptr_t, frame, layout->frame.instruction) + life,
					 number));
		left--;
	}
	return unlikely(frame) ? hash_any_frames(innermost, limit) : hash;
}

HOT struct python_top python_top(void)
{
	struct walk walk = start_walk();

	return (struct python_top){walk.frame, walk.has_state};
}

HOT uint64_t python_hash_from(const void *frame, size_t limit)
{
	if (likely(python.layout.minor >= 12) && likely(!python.layout.code.copies))
		return hash_plain_frames(frame, limit);
	return hash_any_frames(frame, limit);
}

uint64_t python_stack_hash(size_t limit)
{
	const void *frame = python_top().frame;

	/* Without a frame, another thread may be writing the layout. */
	return frame ? python_hash_from(frame, limit) : 0;
}

/* Before 3.11 a loop runs one frame. In 3.11 each cframe names the innermost of its own. */
static uintptr_t cframe_of(struct walk *walk)
{
	const struct python_layout *layout = &python.layout;
	const char *own = walk->cframe, *outer = POINTER(own, layout->cframe.previous);

	if (outer && (layout->minor == 10 || POINTER(outer, layout->cframe.frame) ==
						     POINTER(walk->frame, layout->frame.previous)))
		walk->cframe = outer;
	return (uintptr_t)own;
}

size_t python_frames(struct python_frame *frames, size_t limit)
{
	struct walk walk = start_walk();
	const struct python_layout *layout = &python.layout;
	uint64_t life = python.life;
	bool has_shims = layout->minor >= 12;
	size_t count = 0, with_loop = 0;

	/* A loop's shim comes after the frames that it runs, perhaps far beyond the limit. */
	for (; walk.frame && with_loop < limit;
	     walk.frame = POINTER(walk.frame, layout->frame.previous)) {
		uintptr_t cframe = walk.cframe && !has_shims ? cframe_of(&walk) : 0;

		if (count < limit && read_frame(layout, life, walk.frame, &frames[count])) {
			frames[count].inward = 0;
			frames[count++].loop = cframe;
		}
		if (!has_shims)
			with_loop = count;
		while (with_loop < count && is_shim(layout, walk.frame))
			frames[with_loop++].loop = (uintptr_t)walk.frame;
	}
	return count;
}

static bool runs(const struct native_frame *native, bool is_last, const struct python_frame *frame)
{
	if (python.layout.minor == 9)
		return native->resume - 1 - python.loop_start < python.loop_size;
	return !is_last && native[0].bottom <= frame->loop && frame->loop < native[1].bottom;
}

void python_place_frames(struct python_frame *frames, size_t count,
			 const struct native_frame *native, size_t native_count)
{
	size_t at = 0;

	for (size_t i = 0; i < count; i++) {
		while (at < native_count && !runs(&native[at], at + 1 == native_count, &frames[i]))
			at++;
		frames[i].inward = at;
		/* Its loops all look alike, and each runs one frame. */
		if (python.layout.minor == 9 && at < native_count)
			at++;
	}
}
