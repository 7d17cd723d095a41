/*
 * dlsym, dlopen and dlclose. The first two depend on who calls them (RTLD_NEXT, RTLD_DEFAULT,
 * RUNPATH, $ORIGIN), so wherever that matters the agent decides and then jumps to the real one.
 * The program's own lookup is always the last that the loader sees, so dlerror() is its own.
 */
#include <dlfcn.h>

#include "agent/cupti_api.h"
#include "agent/cupti_clients.h"
#include "agent/forks.h"
#include "agent/gpu_times.h"
#include "agent/image.h"
#include "agent/julia.h"
#include "agent/objects.h"
#include "agent/runtime.h"
#include "agent/stacks.h"
#include "agent/stubs.h"
#include "agent/tensors.h"
#include "base/prefix.h"

typedef void *dlsym_function(void *handle, const char *name);

struct cpu_diversion decide_dlsym(void *handle, const char *name, const void *caller);
struct cpu_diversion decide_dlopen(const char *path, uintptr_t flags, const void *caller);

__asm__(CPU_DIVERTING_ENTRY("dlsym", "decide_dlsym")
		CPU_DIVERTING_ENTRY("dlopen", "decide_dlopen"));

static _Thread_local bool has_opened __attribute__((tls_model("initial-exec")));

/* These look the driver up for their own ends, and may compare or call back into what they get. */
static const char *const given_real_pointers[] = {"libcuda.so", "libnvidia-", CUPTI_SONAME};

/* NVIDIA's, and libculens. With RTLD_DEEPBIND these would find libc's dlsym before the agent's. */
static const char *const nvidia_libraries[] = {
	"libcudart.",  "libcublas",   "libcudnn",    "libnccl.",  "libcufft",	"libcurand.",
	"libcusolver", "libcusparse", "libcutensor", "libcudss.", "libcufile.", "libcustatevec.",
	"libnvinfer",  "libnvjpeg",   "libnvshmem_", "libnpp",	  "libculens.",
};

/* From the last row, since cublasLt is also cublas and then a capital. */
static const struct api_library *library_by_prefix(const char *name)
{
	for (uint32_t i = api_builtin.library_count; name && i--;) {
		const char *prefix = api_text(&api_builtin, api_builtin.libraries[i].prefix);
		const char *rest = api_bare_name(name);

		for (; *prefix && *prefix == *rest; prefix++)
			rest++;
		if (!*prefix && *rest >= 'A' && *rest <= 'Z')
			return &api_builtin.libraries[i];
	}
	return NULL;
}

static bool wants_real_pointers(const void *caller)
{
	struct object object;

	if (!object_at(caller, &object))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(given_real_pointers); i++)
		if (object_is_named(&object, given_real_pointers[i]))
			return true;
	return false;
}

static bool is_nvidia_library(const char *path)
{
	const char *slash = strrchr(path, '/');

	for (size_t i = 0; i < ARRAY_SIZE(nvidia_libraries); i++)
		if (starts_with(slash ? slash + 1 : path, nvidia_libraries[i]))
			return true;
	return false;
}

/* Not if it does no work; nor if it is one of the private ones that the libraries share. */
static bool is_worth_a_note(const struct api_library *library, const char *name, const void *caller)
{
	static const char passed_over[][40] = {API_PASSED_OVER};
	struct object object;

	if (API_PARTIAL_LIBRARIES >> (library - api_builtin.libraries) & 1)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(passed_over); i++)
		if (!strcmp(passed_over[i], name))
			return false;
	return library == &api_builtin.libraries[LIBRARY_DRIVER] || !object_at(caller, &object) ||
	       !is_nvidia_library(object.path);
}

/* The file name that the program used says nothing: Julia's driver is called libcuda.so. */
static bool comes_from(const struct api_library *library, void *handle, const void *found)
{
	const char *soname = api_text(&api_builtin, library->soname);
	struct object object =
		object_from_link_map(handle); /* That is what a handle is, in glibc. */

	return object_is_named(&object, soname) ||
	       (object_at(found, &object) && object_is_named(&object, soname));
}

/* The lookup gave one of our exports. Would it have found anything without them? */
static bool is_visible(dlsym_function *real, const char *soname, const char *name,
		       const void *caller)
{
	struct object object;

	if (caller && object_at(caller, &object) &&
	    (object_symbol(&object, name) ||
	     (object_needs(&object, soname) && objects_next_symbol(name))))
		return true;
	/* Last, since its failure is the error that the program is to see. */
	return real(RTLD_NEXT, name);
}

/* RTLD_NEXT reaches our exports only from the program, which is loaded before the agent. */
static bool is_program(const void *caller)
{
	struct object object;

	return object_at(caller, &object) && object.dynamic == _r_debug.r_map->l_ld;
}

static struct cpu_diversion look_up(dlsym_function *real, void *handle, const char *name,
				    const struct api_library *library, const void *caller)
{
	struct cpu_diversion forward = {(uintptr_t)name, (void *)real}, not_found = {0, NULL};
	int row = function_find(name);
	void *found;

	if (library == &api_builtin.libraries[LIBRARY_RUNTIME]) {
		if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || row < 0)
			return forward;
		found = runtime_stub_for(row, real(handle, name));
		return (struct cpu_diversion){(uintptr_t)found, NULL};
	}
	if (handle == RTLD_NEXT)
		return row < 0 || !is_program(caller) || real(RTLD_NEXT, name) ? forward
									       : not_found;
	if (handle == RTLD_DEFAULT && row < 0)
		return forward;
	found = real(handle, name);
	if (is_stub(found))
		return is_visible(real, api_text(&api_builtin, library->soname), name,
				  handle == RTLD_DEFAULT ? caller : NULL)
			       ? forward
			       : not_found;
	if (handle == RTLD_DEFAULT)
		return forward;
	if (found && comes_from(library, handle, found) && !wants_real_pointers(caller)) {
		if (row >= 0)
			found = binding_stub_for(row, found);
		else if (is_worth_a_note(library, name, caller))
			image_note(NOTE_NOT_TRACED, name);
	} else if (found && row >= 0) {
		binding_see_lookup(row, caller, found);
	}
	return (struct cpu_diversion){(uintptr_t)found, NULL};
}

static struct cpu_diversion look_up_in_cupti(dlsym_function *real, void *handle, const char *name,
					     const void *caller)
{
	struct cpu_diversion forward = {(uintptr_t)name, (void *)real}, not_found = {0, NULL};
	struct object object;
	void *found;

	if (handle == RTLD_NEXT)
		return !is_program(caller) || real(RTLD_NEXT, name) ? forward : not_found;
	found = real(handle, name);
	if (found && object_at(found, &object) && object_is_agent(&object))
		return is_visible(real, CUPTI_SONAME, name, handle == RTLD_DEFAULT ? caller : NULL)
			       ? forward
			       : not_found;
	if (found)
		gpu_times_step_aside();
	return forward;
}

struct cpu_diversion decide_dlsym(void *handle, const char *name, const void *caller)
{
	static void *_Atomic cache;
	dlsym_function *real = (dlsym_function *)objects_libc_function("dlsym", &cache);
	const struct api_library *library = library_by_prefix(name);
	void *hook = julia_see_lookup(real, handle, name, caller);

	/* Another thread may have bound the runtime again before the load had begun. */
	if (has_opened)
		runtime_unbind();
	has_opened = false;
	if (hook)
		return (struct cpu_diversion){(uintptr_t)hook, NULL};
	if (cupti_clients_watch(name))
		return look_up_in_cupti(real, handle, name, caller);
	if (!library)
		return (struct cpu_diversion){(uintptr_t)name, (void *)real};
	return look_up(real, handle, name, library, caller);
}

struct cpu_diversion decide_dlopen(const char *path, uintptr_t flags, const void *caller)
{
	static void *_Atomic cache;

	(void)caller;
	runtime_unbind();
	has_opened = true;
	if (flags & RTLD_DEEPBIND && path && is_nvidia_library(path))
		flags &= ~(uintptr_t)RTLD_DEEPBIND;
	return (struct cpu_diversion){flags, objects_libc_function("dlopen", &cache)};
}

__attribute__((visibility("default"))) int dlclose(void *handle)
{
	static void *_Atomic cache;
	int result = ((int (*)(void *))objects_libc_function("dlclose", &cache))(handle);

	if (bindings_in_use && objects_may_have_gone()) {
		bindings_forget_unloaded();
		stacks_forget_all();
		tensors_forget_library();
		forks_forget_library();
		runtime_unbind();
	}
	return result;
}
