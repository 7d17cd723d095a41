/* The interpreter that was found, and where it keeps things. For the python*.c files only. */
#ifndef CULENS_AGENT_PYTHON_LAYOUT_H
#define CULENS_AGENT_PYTHON_LAYOUT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/x86_64.h"

/* Offsets in bytes. One that is 0 where the object's header lies stands for no such field. */
struct python_layout {
	uint8_t minor;
	uint8_t header; /* The size of a PyObject. */
	struct {
		uint8_t frame, cframe;
	} thread;
	struct {
		uint8_t frame, previous;
	} cframe;
	struct {
		uint8_t previous, code, instruction, owner, copy_index;
	} frame;
	struct {
		uint8_t file, name, first_line, lines, version, first_traceable, copies;
		uint8_t size; /* From 3.11 the bytecode follows. */
	} code;
	struct {
		uint8_t kind_bit, ascii_size, compact_size;
	} string;
};

/* Offsets from the end of an object's header. */
enum {
	PYTHON_LENGTH = 0,
	PYTHON_BYTES_DATA = 16,
	PYTHON_STRING_STATE = 16,
	PYTHON_TYPE_SIZE = 16
};

/* A walk needs only the first cache line. */
struct python_interpreter {
	/* In _PyRuntime. NULL without an interpreter; storing it publishes the rest. */
	_Alignas(CPU_CACHE_LINE) const char *_Atomic finalizing;
	const char *(*thread_state)(void);
	/* In every identity, since a new interpreter numbers its code from the start again. */
	_Atomic uint64_t life;
	struct python_layout layout;
	uint8_t started_before; /* How far `preinitialized` lies before `finalizing`. */
	bool may_unload;
	uintptr_t loop_start, loop_size; /* _PyEval_EvalFrameDefault. */
	const char *code_type;
};

extern struct python_interpreter python __attribute__((visibility("hidden")));

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
#define POINTER(object, offset) FIELD(const char *, object, offset)
/* For a field that other threads write. */
#define SHARED(type, object, offset) __atomic_load_n(&FIELD(type, object, offset), __ATOMIC_ACQUIRE)

/* The step is far wider than an address, to which identities add this. */
static ALWAYS_INLINE void python_end_life(void)
{
	atomic_fetch_add_explicit(&python.life, 0xd6e8feb86659fd93, memory_order_relaxed);
}

/* Whether its memory can be trusted: finalisation frees the states of threads that still run. */
static ALWAYS_INLINE bool python_is_alive(const char *finalizing)
{
	if (likely(!SHARED(uintptr_t, finalizing, 0)))
		return true;
	python_end_life();
	return false;
}

/* Stands for the file, the name and the line table of a code object. */
uint64_t python_hash_source(const char *code);

static ALWAYS_INLINE uint64_t python_mix(uint64_t a, uint64_t b)
{
	return cpu_fold_product(a ^ 0x9e3779b97f4a7c15, b ^ 0xc2b2ae3d27d4eb4f);
}

#endif
