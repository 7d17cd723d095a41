#include "agent/bindings.h"

#include "agent/image.h"
#include "agent/kernels.h"
#include "agent/library_log.h"
#include "agent/objects.h"
#include "agent/plan.h"
#include "agent/stubs.h"

#define FORWARDING_SHIM "libcudnn.so.9"

#define MAX_VERSION 22
#define ORDINARY_CALLERS 8

#define VERSIONED_EXPORT(index, name, shape, version) {API_##name, version},
static const struct versioned {
	uint16_t function;
	char version[MAX_VERSION];
} versioned_exports[] = {API_VERSIONED_EXPORTS(VERSIONED_EXPORT)};

static _Atomic uint32_t spares_taken;
_Atomic bool bindings_in_use;

/* Objects that reach the same copy of a library as its exports do. Nearly always, all do. */
static const void *_Atomic ordinary_callers[LIBRARIES][ORDINARY_CALLERS];

uint32_t function_lower_bound(const char *name)
{
	uint32_t low = 0, high = API_FUNCTION_COUNT;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (strcmp(api_bare_name(api_function_name(&api_builtin, middle)),
			   api_bare_name(name)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int function_find(const char *name)
{
	uint32_t first = function_lower_bound(name);

	/* A name may be there both with underscores and without. */
	for (uint32_t row = first; row < LEAST(first + 2, API_FUNCTION_COUNT); row++)
		if (!strcmp(api_function_name(&api_builtin, row), name))
			return (int)row;
	return -1;
}

/* The function of the version that the binding is exported under, if it has one. */
static void *look_up_exactly(struct binding *binding)
{
	size_t index = binding - bindings;
	const struct versioned *versioned = index >= API_FUNCTION_COUNT && index < EXPORTED_BINDINGS
						    ? &versioned_exports[index - API_FUNCTION_COUNT]
						    : NULL;

	if (!binding_is_spare(binding))
		binding->function = versioned ? versioned->function : index;
	bindings_in_use = true;
	return objects_next_symbol_of(api_function_name(&api_builtin, binding->function),
				      versioned ? versioned->version : NULL);
}

void *binding_resolve(struct binding *binding)
{
	void *real = binding->real;

	if (real)
		return real;
	real = look_up_exactly(binding);
	if (!real)
		real = objects_next_symbol(api_function_name(&api_builtin, binding->function));
	binding->real = real;
	return real;
}

static void note_library(const struct binding *binding, const struct api_function *function)
{
	const struct api_library *library = &api_builtin.libraries[function->library];
	struct object object;

	if (object_at(binding->real, &object) &&
	    object_is_named(&object, api_text(&api_builtin, library->soname)))
		image_note(object_symbol(&object, STAND_IN_MARKER) ? NOTE_STAND_IN : NOTE_LIBRARY,
			   object.path);
}

void binding_choose_path(struct binding *binding)
{
	const struct api_function *function = &api_builtin.functions[binding->function];
	enum path path = plan_path(binding);

	if (!binding->target)
		binding->target = binding->real;
	note_library(binding, function);
	library_log_adopt(binding);
	atomic_store_explicit(&binding->path, path, memory_order_release);
}

static bool leads_to(struct binding *binding, void *real)
{
	if (!binding->real && look_up_exactly(binding) == real)
		binding->real = real;
	return binding->real == real;
}

struct binding *binding_for(uint32_t function, void *real)
{
	struct binding *spares = bindings + EXPORTED_BINDINGS;
	uint32_t spare = LEAST(spares_taken, SPARE_BINDINGS);

	bindings_in_use = true;
	if (api_builtin.functions[function].library == LIBRARY_DRIVER &&
	    leads_to(&bindings[function], real))
		return &bindings[function];
	for (size_t i = 0; i < ARRAY_SIZE(versioned_exports); i++)
		if (versioned_exports[i].function == function &&
		    leads_to(&bindings[API_FUNCTION_COUNT + i], real))
			return &bindings[API_FUNCTION_COUNT + i];
	while (spare--)
		if (spares[spare].real == real && spares[spare].function == function)
			return &spares[spare];
	if (spares_taken >= SPARE_BINDINGS || (spare = spares_taken++) >= SPARE_BINDINGS) {
		image_note(NOTE_BLIND_SPOT, "too many copies of one library: some are not traced");
		return NULL;
	}
	spares[spare].function = function;
	spares[spare].real = real;
	return &spares[spare];
}

struct binding *binding_for_caller(struct binding *binding, const void *caller)
{
	static _Atomic uint32_t next;
	const void *_Atomic *ordinary =
		ordinary_callers[api_builtin.functions[binding->function].library];
	struct object object;
	struct binding *own;
	void *real;

	if (!object_at(caller, &object))
		return binding;
	for (size_t i = 0; i < ORDINARY_CALLERS; i++)
		if (ordinary[i] == object.dynamic)
			return binding;
	real = objects_symbol_for(&object, api_function_name(&api_builtin, binding->function));
	own = real && real != binding->real ? binding_for(binding->function, real) : NULL;
	if (!own)
		ordinary[next++ % ORDINARY_CALLERS] = object.dynamic;
	return own ? own : binding;
}

/*
 * Each function of cuDNN 9's libcudnn.so looks its namesake up in a sub-library once, and from then
 * on only jumps there. NVIDIA supports calling the sub-libraries directly, and to do so gives back
 * about what a stub costs. Its cudnnCreate does more, but takes no shortcut. cuDNN 8's shim does
 * more in cudnnBackendFinalize, and is never passed by.
 */
void binding_see_lookup(uint32_t function, const void *caller, void *found)
{
	struct binding *binding;
	struct object object;
	void *forwarder;

	if (!object_at(caller, &object) || !object_is_named(&object, FORWARDING_SHIM))
		return;
	forwarder = object_symbol(&object, api_function_name(&api_builtin, function));
	binding = forwarder ? binding_for(function, forwarder) : NULL;
	if (binding)
		binding->target = found;
}

void *binding_stub_for(uint32_t function, void *real)
{
	struct binding *binding =
		is_stub(real) || plan_passes(function) ? NULL : binding_for(function, real);

	return binding ? stub_of(binding) : real;
}

static struct binding *end_of_taken(void)
{
	return bindings + EXPORTED_BINDINGS + LEAST(spares_taken, SPARE_BINDINGS);
}

void bindings_unchoose(enum api_library_row library)
{
	for (struct binding *binding = bindings; binding < end_of_taken(); binding++)
		if (api_builtin.functions[binding->function].library == library)
			binding->path = PATH_UNCHOSEN;
}

void bindings_forget_unloaded(void)
{
	struct object object;

	library_log_forget_unloaded();
	memset(ordinary_callers, 0, sizeof(ordinary_callers));
	for (struct binding *binding = bindings; binding < end_of_taken(); binding++) {
		void *real = binding->real;

		binding->absent = false;
		if (real && !object_at(real, &object)) {
			binding->path = PATH_UNCHOSEN;
			binding->real = binding->target = NULL;
			kernels_forget_all();
		}
	}
}
