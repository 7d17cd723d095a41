#include "agent/julia.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "agent/interpreters.h"
#include "base/macros.h"
#include "base/prefix.h"

#define VERSION_SYMBOL "ijl_ver_string"

struct julia julia;

static const void *address_of(const char *name)
{
	struct definition found;

	return objects_first_definition(name, &found) ? found.address : NULL;
}

static void find_internals(void)
{
	struct definition eval;

	julia.describe = (__typeof__(julia.describe))address_of("jl_getFunctionInfo_impl");
	julia.file = address_of("jl_filename");
	julia.line = address_of("jl_lineno");
	if (julia.file && julia.line && objects_first_definition("ijl_toplevel_eval_in", &eval)) {
		julia.eval_start = (uintptr_t)eval.address;
		julia.eval_size = eval.size;
	}
}

/* All of the runtime is loaded by then and none of it has run, so the loader's lock is harmless. */
static void find_runtime(void)
{
	const struct unwind_list *(*tables)(void);
	const char *(*version)(void) = (__typeof__(version))address_of(VERSION_SYMBOL);

	if (!version)
		return;
	tables = (__typeof__(tables))address_of("_U_dyn_info_list_addr");
	julia.tables = tables ? tables() : NULL;
	julia.pid = getpid();
	if (julia.tables && julia_is_known(version()))
		find_internals();
	julia.version = version();
}

/*
 * A ccall of malloc or free looks among the runtime's own dependencies, and so would miss the hooks
 * of --host. Julia's code would then leak unseen, and seem to leak what it frees for a library.
 */
static void *heap_hook(const char *name, const void *caller)
{
	static const char *const family[] = {"malloc", "calloc",	 "realloc",
					     "free",   "posix_memalign", "aligned_alloc",
					     "mmap",   "munmap"};
	struct object object;

	for (size_t i = 0; i < ARRAY_SIZE(family); i++)
		if (!strcmp(name, family[i]) && object_at(caller, &object) &&
		    object_is_named(&object, "libjulia-internal") && object_at(&julia, &object))
			return object_symbol(&object, name);
	return NULL;
}

void *julia_see_lookup(void *(*real)(void *, const char *), void *handle, const char *name,
		       const void *caller)
{
	void *hook;

	if (!julia_is_here()) {
		if (name && starts_with(name, VERSION_SYMBOL))
			find_runtime();
		return NULL;
	}
	hook = handle != RTLD_DEFAULT && handle != RTLD_NEXT ? heap_hook(name, caller) : NULL;
	return hook && real(handle, name) == objects_next_symbol(name) ? hook : NULL;
}

bool julia_is_compiler(const struct object *object)
{
	return julia_is_here() &&
	       (object_is_named(object, "libjulia-codegen") || object_is_named(object, "libLLVM"));
}
