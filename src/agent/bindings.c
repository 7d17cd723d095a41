#include "agent/bindings.h"

#include "agent/image.h"
#include "agent/kernels.h"
#include "agent/objects.h"
#include "agent/stubs.h"

/* Only the stand-in driver exports this. */
#define STAND_IN_MARKER "culens_stand_in"

struct binding bindings[API_FUNCTION_COUNT + SPARE_BINDINGS];
static _Atomic uint32_t spares_taken;
_Atomic bool bindings_in_use;

uint32_t function_lower_bound(const char *name)
{
	uint32_t low = 0, high = API_FUNCTION_COUNT;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (strcmp(api_function_name(&api_builtin, middle), name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int function_find(const char *name)
{
	uint32_t row = function_lower_bound(name);

	return row < API_FUNCTION_COUNT && !strcmp(api_function_name(&api_builtin, row), name)
		       ? (int)row
		       : -1;
}

void *binding_resolve(struct binding *binding)
{
	void *real = binding->real;

	if (real)
		return real;
	if (!binding_is_spare(binding))
		binding->function = binding - bindings;
	bindings_in_use = true;
	real = objects_next_symbol(api_function_name(&api_builtin, binding->function));
	binding->real = real;
	return real;
}

static bool is_simple_output(const struct api_member *param)
{
	const struct api_type *pointer = &api_builtin.types[param->type];
	const struct api_type *target = &api_builtin.types[pointer->target];

	return param->direction == API_OUT && !param->length && !param->selector &&
	       pointer->kind == API_POINTER && (target->size == 4 || target->size == 8) &&
	       target->kind != API_STRING && target->kind != API_UNION && !target->followed;
}

/* Notes what the shortcuts need, and returns the one that can record this function, if any. */
static enum path plan_shortcut(struct binding *binding, const struct api_function *function)
{
	uint8_t count = 0, launched = 0, outputs = 0, kernel_params = 0;

	for (uint32_t i = 0; i < function->param_count; i++) {
		uint32_t row = function->first_param + i;
		const struct api_member *param = &api_builtin.members[row];
		const struct api_type *target =
			&api_builtin.types[api_builtin.types[param->type].target];

		if (param->role == API_ROLE_LAUNCHED)
			launched = param->offset / 8 + 1;
		if (!(function->followed >> i & 1))
			continue;
		if (count < ARRAY_SIZE(binding->followed))
			binding->followed[count] =
				(struct followed){row, target->size, param->offset / 8};
		count++;
		outputs += is_simple_output(param);
		kernel_params += param->role == API_ROLE_KERNEL_PARAMS;
	}
	binding->followed_count = count;
	binding->launched_word = launched;
	binding->words = api_function_words(function);
	if (!launched)
		return outputs == count && count <= SIMPLE_MAX_OUTPUTS ? PATH_SIMPLE : PATH_GENERAL;
	return count == 1 && kernel_params && binding->words == LAUNCH_WORDS &&
			       !function->float_words
		       ? PATH_LAUNCH
		       : PATH_GENERAL;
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

/* Threads may race here, and then store the same values. */
void binding_choose_path(struct binding *binding)
{
	const struct api_function *function = &api_builtin.functions[binding->function];
	enum path path = plan_shortcut(binding, function);

	binding->usual_result = function->flags & API_POLL ? (int32_t)function->benign_result : 0;
	if (function->flags & API_QUERY && !image.all_calls)
		path = PATH_COUNTED;
	else if (!image.use_ticks || function->flags & (API_ORDERED | API_SAMPLED))
		path = PATH_GENERAL;
	if (function->hook)
		path = PATH_GENERAL;
	note_library(binding, function);
	atomic_store_explicit(&binding->path, path, memory_order_release);
}

void *binding_stub_for(uint32_t function, void *real)
{
	struct binding *spares = bindings + API_FUNCTION_COUNT;
	uint32_t spare = LEAST(spares_taken, SPARE_BINDINGS);

	if (is_stub(real))
		return real;
	if (binding_resolve(&bindings[function]) == real)
		return stubs[function];
	while (spare--)
		if (spares[spare].real == real && spares[spare].function == function)
			return stubs[API_FUNCTION_COUNT + spare];
	if (spares_taken >= SPARE_BINDINGS || (spare = spares_taken++) >= SPARE_BINDINGS) {
		image_note(NOTE_BLIND_SPOT, "too many copies of one library: some are not traced");
		return real;
	}
	spares[spare].function = function;
	spares[spare].real = real;
	return stubs[API_FUNCTION_COUNT + spare];
}

void bindings_forget_unloaded(void)
{
	uint32_t count = API_FUNCTION_COUNT + LEAST(spares_taken, SPARE_BINDINGS);
	struct object object;

	for (struct binding *binding = bindings; binding < bindings + count; binding++) {
		void *real = binding->real;

		binding->absent = false;
		if (real && !object_at(real, &object)) {
			binding->path = PATH_UNCHOSEN;
			binding->real = NULL;
			kernels_forget_all();
		}
	}
}
