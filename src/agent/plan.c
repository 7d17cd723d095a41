#include "agent/plan.h"

#include "agent/image.h"
#include "agent/inject.h"
#include "agent/sync.h"

uint8_t element_sizes[32];

static const struct api_type *target_of(const struct api_member *member)
{
	return &api_builtin.types[api_builtin.types[member->type].target];
}

static struct followed followed_of(const struct api_member *member)
{
	return (struct followed){member - api_builtin.members, target_of(member)->size,
				 member->offset / 8};
}

static bool is_simple_output(const struct api_member *param)
{
	const struct api_type *target = target_of(param);

	return param->direction == API_OUT && !param->length && !param->selector &&
	       param->role != API_ROLE_HOST_OR_DEVICE &&
	       api_builtin.types[param->type].kind == API_POINTER &&
	       (target->size == 4 || target->size == 8) && target->kind != API_STRING &&
	       target->kind != API_UNION && !target->followed;
}

static bool is_scale(const struct api_member *param)
{
	return target_of(param)->kind == API_SCALAR && target_of(param)->size == 8 &&
	       param->role != API_ROLE_HOST_OR_DEVICE;
}

/* Whether it is an input array whose length is the same argument as the setter's others. */
static bool plan_array(struct binding *binding, const struct api_function *function,
		       const struct api_member *param)
{
	const struct api_member *siblings = &api_builtin.members[function->first_param];
	uint8_t length_word = param->length ? siblings[param->length - 1].offset / 8 + 1 : 0;

	if (!(function->flags & API_DESCRIBES) || param->direction != API_IN || !length_word ||
	    (binding->length_word && binding->length_word != length_word) ||
	    (param->selector && binding->function != API_cudnnBackendSetAttribute))
		return false;
	binding->length_word = length_word;
	for (size_t selected = 0; param->selector && selected < sizeof(element_sizes); selected++)
		element_sizes[selected] = api_size_in_use(&api_builtin, target_of(param), selected);
	if (param->selector)
		binding->selector_word = siblings[param->selector - 1].offset / 8 + 1;
	return true;
}

/* The configuration has one array, which becomes the third thing to follow. */
static enum path plan_configured_launch(struct binding *binding)
{
	const struct api_type *config =
		target_of(&api_builtin.members[binding->followed[0].member]);
	const struct api_member *fields = &api_builtin.members[config->first];

	for (const struct api_member *field = fields; field < fields + config->count; field++) {
		if (field->length && !target_of(field)->followed) {
			binding->followed[2] = followed_of(field);
			binding->length_word = fields[field->length - 1].offset / 8 + 1;
			return PATH_CONFIGURED_LAUNCH;
		}
	}
	return PATH_GENERAL;
}

static enum path plan_shortcut(struct binding *binding, const struct api_function *function)
{
	uint8_t count = 0, outputs = 0, arrays = 0, scales = 0;

	for (uint32_t i = 0; i < function->param_count; i++) {
		const struct api_member *param = &api_builtin.members[function->first_param + i];

		if (param->role == API_ROLE_LAUNCHED)
			binding->launched_word = param->offset / 8 + 1;
		if (i >= 32 || !(function->followed >> i & 1))
			continue;
		if (count < ARRAY_SIZE(binding->followed))
			binding->followed[count] = followed_of(param);
		count++;
		outputs += is_simple_output(param);
		arrays += plan_array(binding, function, param);
		scales += is_scale(param);
	}
	binding->followed_count = count;
	if (count && scales == count && count <= ARRAY_SIZE(binding->followed) &&
	    function->stack_words)
		return PATH_SCALED;
	if (count > SIMPLE_MAX_OUTPUTS)
		return PATH_GENERAL;
	if (!binding->launched_word && outputs == count && function->flags & API_QUEUES)
		return PATH_QUEUES;
	if (!binding->launched_word && outputs == count)
		return binding->is_sited ? PATH_SITED : PATH_SIMPLE;
	if (!binding->launched_word)
		return arrays == count ? PATH_SETTER : PATH_GENERAL;
	if (binding->function == API_cuLaunchKernelEx ||
	    binding->function == API_cuLaunchKernelEx_ptsz)
		return plan_configured_launch(binding);
	return binding->function == API_cuLaunchKernel ||
			       binding->function == API_cuLaunchKernel_ptsz
		       ? PATH_LAUNCH
		       : PATH_GENERAL;
}

/* The model can tell what these descriptors hold without hearing of their creation. */
static enum path plan_fleeting(enum api_row function, enum path otherwise)
{
	switch (function) {
	case API_cudnnCreateTensorDescriptor:
	case API_cudnnCreateFilterDescriptor:
	case API_cudnnBackendCreateDescriptor:
		return PATH_CREATE;
	case API_cudnnDestroyTensorDescriptor:
	case API_cudnnDestroyFilterDescriptor:
	case API_cudnnBackendDestroyDescriptor:
		return PATH_DESTROY;
	case API_cudnnBackendFinalize:
		return PATH_FINALIZE;
	default:
		return otherwise;
	}
}

bool plan_passes(enum api_row row)
{
	const struct api_function *function = &api_builtin.functions[row];

	/* cuDNN chooses and compiles its engines in these two. */
	if (!image.times_only || function->hook || function->flags & API_POLL ||
	    row == API_cudnnBackendFinalize || row == API_cudnnBackendGetAttribute)
		return false;
	return function->flags & (API_QUERY | API_DESCRIBES);
}

enum path plan_path(struct binding *binding)
{
	const struct api_function *function = &api_builtin.functions[binding->function];
	enum path path;

	binding->words = api_function_words(function);
	binding->float_words = function->float_words;
	binding->stack_words = function->stack_words;
	binding->is_sited = function->flags & API_SITED;
	binding->usual_result = function->flags & API_POLL ? (int32_t)function->benign_result : 0;
	path = plan_shortcut(binding, function);
	if (sync_applies_to(binding->function) || inject_applies_to(binding->function))
		return PATH_CHANGED;
	if (function->hook || binding_goes_by_caller(binding))
		return PATH_GENERAL;
	if (plan_passes(binding->function))
		return PATH_PASSED;
	if (function->flags & API_QUERY && !image.all_calls)
		return function->float_words ? PATH_GENERAL : PATH_COUNTED;
	if (!image.use_ticks || function->flags & (API_ORDERED | API_SAMPLED))
		return PATH_GENERAL;
	/* A descriptor's calls are fleeting together, and --inject may have taken one of them. */
	if (image.all_calls || image_settings.injection_count)
		return path;
	return plan_fleeting(binding->function, path);
}
