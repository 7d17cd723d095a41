/*
 * Julia's runtime, and the unwind tables of the code that it compiles. Once it has been found,
 * nothing here allocates, locks or changes errno. Julia never unloads, nor frees compiled code.
 */
#ifndef CULENS_AGENT_JULIA_H
#define CULENS_AGENT_JULIA_H

#include <stdatomic.h>
#include <sys/types.h>

#include "agent/objects.h"

#define JULIA_START "jl_repl_entrypoint"

/* Julia's jl_frame_t, as in every version that is supported. The strings are malloc's, or NULL. */
struct julia_place {
	char *function, *file;
	int line;
	void *method;
	int from_c, inlined;
};

struct julia {
	const char *_Atomic version; /* NULL without Julia. Set last. */
	pid_t pid;		     /* Of the process that loaded it. */
	const struct unwind_list *tables;

	/* The rest is zero in a version that is not supported. */
	int (*describe)(struct julia_place **places, size_t address, int skip_c, int no_inlined);
	uintptr_t eval_start, eval_size; /* The function behind Core.eval. */
	const char *const volatile *file;
	const volatile int *line; /* With the file, the top-level statement that was begun last. */
};

extern struct julia julia __attribute__((visibility("hidden")));

/*
 * Takes each call of dlsym, which is how libjulia binds the runtime that it loads. Returns what to
 * give in its place, or NULL.
 */
void *julia_see_lookup(void *(*real)(void *, const char *), void *handle, const char *name,
		       const void *caller);

static inline bool julia_is_here(void)
{
	return atomic_load_explicit(&julia.version, memory_order_acquire);
}

static inline bool julia_evaluates_at(uintptr_t resume)
{
	return resume - 1 - julia.eval_start < julia.eval_size;
}

/* Whether this is the code generator or LLVM. */
bool julia_is_compiler(const struct object *object);

/* Whether this holds Julia code that was compiled earlier: the system's, or a package's. */
static inline bool julia_is_image(const struct object *object)
{
	return object_symbol(object, "jl_image_pointers");
}

/* For an address in Julia code: its FDE, and its function. Else NULL. */
const void *julia_find_fde(uintptr_t address, void **function);

#endif
