#include "model/meaning.h"

#include <fnmatch.h>

#include "base/memory.h"

/* From cuda.h. */
#define STREAM_LEGACY 1
#define STREAM_PER_THREAD 2

static void find_effects(struct meaning *meaning, const char *function)
{
	for (const struct api_effect *effect = api_effects; effect < api_effects + api_effect_count;
	     effect++) {
		if (strcmp(effect->function, function) != 0)
			continue;
		if (!meaning->effect_count++)
			meaning->effects = effect;
		meaning->releases |=
			effect->action == ACTION_RELEASE || effect->action == ACTION_UNMAP;
		meaning->acquires |= effect->action == ACTION_MAP ||
				     (effect->kinds && effect->action != ACTION_RELEASE);
		meaning->launches |= effect->action == ACTION_LAUNCH_GRAPH;
		meaning->needs_search = effect->action >= ACTION_READ;
		meaning->takes_effect_at_end =
			meaning->acquires || effect->action == ACTION_COMPLETE;
	}
}

/* The kind of thing that an argument of this type may be, or KINDS. */
static enum kind kind_of_type(const struct api_tables *api, const struct api_type *type)
{
	enum kind kind = 0;

	if (type->kind != API_HANDLE)
		return type->kind == API_ADDRESS && type->size == 8 ? KIND_DEVICE : KINDS;
	while (kind < KINDS && fnmatch(api_kinds[kind].handles, api_text(api, type->name), 0))
		kind++;
	return kind;
}

static void find_uses(struct meaning *meaning, const struct api_tables *api,
		      const struct api_function *function)
{
	for (uint32_t i = 0, count = 0; i < function->param_count && !meaning->releases; i++) {
		const struct api_member *param = &api->members[function->first_param + i];
		enum kind kind = kind_of_type(api, &api->types[param->type]);

		if (param->offset / 8 >= UINT8_MAX)
			continue;
		if (param->role == API_ROLE_LAUNCHED)
			meaning->launched_word = param->offset / 8 + 1;
		else if (param->role == API_ROLE_KERNEL_PARAMS)
			meaning->params_member = function->first_param + i;
		else if (kind != KINDS && count < MEANING_MAX_USES)
			meaning->uses[count++] = (struct use){param->offset / 8 + 1, kind};
	}
	meaning->launches |= meaning->launched_word;
}

static bool is_in_class(const struct api_tables *api, const struct api_function *function,
			const char *name)
{
	for (uint32_t i = 0; i < LEAST(api->class_count, 32); i++)
		if (function->classes >> i & 1 &&
		    !strcmp(api_text(api, api->classes[i].name), name))
			return true;
	return false;
}

static bool is_of_kind(const struct api_tables *api, const struct api_member *member,
		       enum kind kind)
{
	return kind_of_type(api, &api->types[member->type]) == kind;
}

static void find_stream_in(struct meaning *meaning, const struct api_tables *api, uint32_t row)
{
	const struct api_type *pointer = &api->types[api->members[row].type];
	const struct api_type *config = &api->types[pointer->target];

	if (pointer->kind != API_POINTER || config->kind != API_STRUCT)
		return;
	for (uint32_t field = config->first; field < config->first + config->count; field++) {
		if (is_of_kind(api, &api->members[field], KIND_STREAM)) {
			meaning->config_member = row + 1;
			meaning->stream_offset = api->members[field].offset;
		}
	}
}

static void find_job(struct meaning *meaning, const struct api_tables *api,
		     const struct api_function *function)
{
	if (meaning->launches)
		meaning->job = meaning->launched_word ? JOB_KERNEL : JOB_GRAPH;
	else if (is_in_class(api, function, "copy"))
		meaning->job = JOB_COPY;
	meaning->job_word = meaning->launched_word;
	for (uint32_t i = 0; meaning->job && i < function->param_count; i++) {
		const struct api_member *param = &api->members[function->first_param + i];

		if (param->offset / 8 >= UINT8_MAX)
			continue;
		if (is_of_kind(api, param, KIND_STREAM))
			meaning->stream_word = param->offset / 8 + 1;
		else if (meaning->job == JOB_GRAPH && !meaning->job_word)
			meaning->job_word = param->offset / 8 + 1;
		else
			find_stream_in(meaning, api, function->first_param + i);
	}
}

struct meanings *meanings_create(const struct api_tables *api)
{
	struct meanings *meanings =
		memory_zeroed(1, sizeof(*meanings) + api->function_count * sizeof(struct meaning));

	meanings->api = api;
	return meanings;
}

void meanings_work_out(struct meanings *meanings, uint32_t function)
{
	const struct api_tables *api = meanings->api;
	struct meaning *meaning = &meanings->by_function[function];

	find_effects(meaning, api_function_name(api, function));
	find_uses(meaning, api, &api->functions[function]);
	find_job(meaning, api, &api->functions[function]);
	meaning->describes = api->functions[function].flags & API_DESCRIBES;
	meaning->is_known = true;
}

uint64_t stream_identity(const struct api_tables *api, const struct record *call, uint64_t stream)
{
	if (stream == STREAM_PER_THREAD ||
	    (!stream && api->functions[call->function].flags & API_PER_THREAD))
		return ~(uint64_t)call->tid;
	return stream == STREAM_LEGACY ? 0 : stream;
}

uint64_t meaning_stream(const struct meaning *meaning, const struct api_tables *api,
			const struct record *call)
{
	const struct capture *config =
		meaning->config_member ? record_capture(api, call, meaning->config_member - 1, 0)
				       : NULL;
	uint64_t stream = meaning->stream_word ? call->payload[meaning->stream_word - 1] : 0;

	if (config && meaning->stream_offset + 8UL <= config->size)
		stream = api_load(config->bytes + meaning->stream_offset, 8);
	return stream_identity(api, call, stream);
}
