#include "views/failure.h"

#include "base/json.h"
#include "views/arguments.h"
#include "views/names.h"
#include "views/params.h"
#include "views/stack.h"

#define SCHEMA 1

/* From what the driver said of it. */
static void put_untyped(struct text *out, const struct kernel *kernel)
{
	struct arena arena = {0};
	struct layout_field *params = arena_take(&arena, kernel->param_count, sizeof(*params));
	struct layout_type *types = arena_take(&arena, kernel->param_count, sizeof(*types));
	struct signature signature = {
		.symbol = kernel->symbol, .param_count = kernel->param_count, .params = params};

	for (uint32_t i = 0; i < kernel->param_count; i++) {
		const struct param *param = &kernel->params[i];

		types[i] = (struct layout_type){.kind = param->kind, .size = param->size};
		params[i] = (struct layout_field){.type = &types[i], .offset = param->offset};
		signature.size = param->offset + param->size;
	}
	params_kernel_json(out, &signature);
	arena_free(&arena);
}

static void put_kernels(struct text *out, const struct failure_story *story)
{
	const struct value *params = value_find_params(story->call->arguments);

	json_open(out, "kernels", '[');
	for (size_t i = 0; story->over_limit && i < story->over_limit->kernels.count; i++)
		params_kernel_json(out, &story->over_limit->kernels.items[i]);
	if (params && params->typed)
		params_kernel_json(out, params->typed);
	else if (params && params->kernel && params->kernel->has_layout)
		put_untyped(out, params->kernel);
	text_char(out, ']');
}

void failure_json(struct text *out, const struct api_tables *api, const struct failure_story *story)
{
	const struct call *call = story->call;
	const struct record *record = call->event->record;

	text_char(out, '{');
	json_number(out, "schema", SCHEMA);
	json_string(out, "type", "failure");
	json_string(out, "action", story->action);
	json_string(out, "call", api_text(api, call->function->name));
	json_string(out, "api", api_library_name(api, call->function->library));
	json_open(out, "error", '"');
	name_result(out, api, record->function, record->result);
	text_char(out, '"');
	if (record->flags & RECORD_INJECTED)
		json_bool(out, "injected", true);
	json_number(out, "pid", call->process->pid);
	json_number(out, "tid", record->tid);
	json_number(out, "start_ns", call->event->start_ns);
	json_number(out, "monotonic_ns",
		    story->began_ns + call->event->start_ns + call->event->duration_ns);
	arguments_json(out, api, call->arguments);
	stack_json_led(out, "stack", "library_stack", story->stack);
	json_open(out, "log", '[');
	for (size_t i = 0; i < story->log.count; i++) {
		json_next(out, NULL);
		escape_json(out, (const char *)story->log.items[i]->payload,
			    record_line_length(story->log.items[i]));
	}
	text_char(out, ']');
	put_kernels(out, story);
	json_number(out, "skipped", story->skipped);
	text_add(out, "}\n");
}
