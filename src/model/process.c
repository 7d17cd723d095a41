#include "model/process.h"

#include <stdlib.h>

struct words words_from(const struct record *record, int skip)
{
	const char *start = (const char *)record->payload, *end = record_end(record);

	for (; skip && start < end; skip--)
		start += strlen(start) + 1;
	while (end > start && !end[-1])
		end--;
	return end > start ? (struct words){memory_copy(start, end - start + 1), end - start + 1}
			   : (struct words){0};
}

void process_set_rank(struct process *process, struct rank rank)
{
	process->rank = rank;
	process->membership = (struct membership){rank_is_known(&rank), .rank = rank.number};
}

const struct communicator *process_communicator_as(const struct process *process,
						   const struct rank *rank)
{
	for (size_t i = 0; rank->size && i < process->communicators.list.count; i++) {
		const struct communicator *each = process->communicators.list.items[i];

		if (each->size == rank->size && each->rank == rank->number)
			return each;
	}
	return NULL;
}

void process_rank_by_nccl(struct process *process)
{
	const struct communicator *world = communicators_world(&process->communicators);
	const struct rank *rank = &process->rank;
	const struct rank *launchers = rank->is_from_nccl ? &process->launchers_rank : rank;

	if (rank_is_known(launchers) && process_communicator_as(process, launchers)) {
		if (rank->is_from_nccl)
			process_set_rank(process, *launchers);
		return;
	}
	if (rank_is_known(rank) && !rank->is_from_nccl &&
	    (!world || !rank->size || world->size <= rank->size))
		return;
	if (world && !rank->is_from_nccl)
		process->launchers_rank = *rank;
	if (world)
		process_set_rank(process,
				 (struct rank){"NCCL", world->rank, world->size,
					       .key = world->origin, .is_from_nccl = true});
	else if (rank->is_from_nccl)
		process_set_rank(process, process->launchers_rank);
}

void process_define_kernel(struct process *process, const struct record *record)
{
	const struct record_kernel *definition = (const void *)record->payload;
	const char *symbol = record_kernel_symbol(definition);

	kernel_destroy(map_put(&process->kernels, definition->handle, 0,
			       kernel_create(symbol, strlen(symbol), definition)));
}

void process_load_code(struct process *process, const struct record_loaded *loaded)
{
	*(uint64_t *)map_get_or_add(&process->code, loaded->handle, 0, sizeof(loaded->code)) =
		loaded->code;
}

/* A module that is got from a library has its code, and so does a kernel from either. */
static void inherit_code(struct process *process, const struct value *arguments)
{
	const struct value *owner = NULL, *heir = NULL;
	const uint64_t *code;

	for (const struct value *value = arguments->children; value; value = value->next) {
		if (value->member->role == API_ROLE_CODE_OWNER)
			owner = value;
		else if (value->form == VALUE_SCALAR && api_type_is_handle(value->type) &&
			 value_is_output(value))
			heir = value;
	}
	if (!owner || !heir)
		return;
	code = map_get(&process->code, owner->bits, 0);
	if (code)
		process_load_code(process, &(struct record_loaded){heir->bits, *code});
	else
		free(map_remove(&process->code, heir->bits, 0));
}

/* A lookup by name tells what a handle means before any launch, and on any driver. */
static void learn_kernel(struct process *process, const struct value *arguments)
{
	const struct value *handle = NULL, *symbol = NULL;
	const struct kernel *known;

	for (const struct value *value = arguments->children; value; value = value->next) {
		if (value->member->role == API_ROLE_KERNEL_NAME && value->form == VALUE_TEXT)
			symbol = value;
		if (value->type->kind == API_KERNEL && value_is_output(value))
			handle = value;
	}
	if (!handle || !symbol || !handle->bits)
		return;
	known = map_get(&process->kernels, handle->bits, 0);
	if (!known || strlen(known->symbol) != symbol->size ||
	    memcmp(known->symbol, symbol->bytes, symbol->size) != 0)
		kernel_destroy(
			map_put(&process->kernels, handle->bits, 0,
				kernel_create((const char *)symbol->bytes, symbol->size, NULL)));
}

static void number_handle(struct process *process, struct value *value, const struct event *event,
			  bool succeeded)
{
	struct handle handle = {value->type->name, value->bits};
	uint32_t role = value->member->role;
	bool is_new;

	if (succeeded && role == API_ROLE_ACQUIRES) {
		value->number = handles_acquire(&process->handles, handle,
						event->start_ns + event->duration_ns);
		return;
	}
	value->number = handles_find(&process->handles, handle, event->start_ns);
	/* One that no call has accepted may be garbage, and is better shown as it is. */
	is_new = succeeded && !value->number;
	if (is_new)
		value->number = handles_acquire(&process->handles, handle, 0);
	/* A descriptor whose creation was not recorded will have no recorded end either. */
	if ((succeeded && role == API_ROLE_RELEASES) ||
	    (is_new && (role == API_ROLE_DESCRIBED || role == API_ROLE_REDESCRIBED)))
		handles_release(&process->handles, handle, event->start_ns);
}

static void link_params(struct value *fields)
{
	const struct kernel *launched = NULL;

	for (const struct value *value = fields->children; value && !launched; value = value->next)
		if (value->member->role == API_ROLE_LAUNCHED)
			launched = value->kernel;
	for (struct value *value = fields->children; launched && value; value = value->next)
		if (value->form == VALUE_PARAMS)
			value->kernel = launched;
}

void process_name_values(struct process *process, const struct api_tables *api,
			 struct values *values, const struct event *event, bool succeeded)
{
	struct value *end = values->nodes + values->count;
	bool has_kernel = false;

	if (succeeded) {
		learn_kernel(process, values->nodes);
		inherit_code(process, values->nodes);
	}
	if (succeeded && api->functions[event->record->function].flags & API_DESCRIBES)
		descriptors_learn(&process->descriptors, api, values->nodes);
	if (api->functions[event->record->function].library)
		descriptors_link(&process->descriptors, api, values);
	for (struct value *value = values->nodes + 1; value < end; value++) {
		if (value->form != VALUE_SCALAR || !api_type_is_handle(value->type) ||
		    !value->bits || api_constant_name(api, value->type, value->bits))
			continue;
		if (value->type->kind == API_KERNEL)
			value->kernel = map_get(&process->kernels, value->bits, 0);
		has_kernel |= value->kernel != NULL;
		if (!value->kernel)
			number_handle(process, value, event, succeeded);
	}
	for (struct value *value = values->nodes; has_kernel && value < end; value++)
		if (value->form == VALUE_FIELDS)
			link_params(value);
}

void process_forget_objects(struct process *process)
{
	map_free(&process->kernels, kernel_destroy);
	map_free(&process->code, free);
	handles_free(&process->handles);
	descriptors_free(&process->descriptors);
}

void process_destroy(struct process *process)
{
	process_forget_objects(process);
	verbose_logs_free(&process->logs);
	last_calls_free(&process->last_calls);
	refusals_free(&process->refusals);
	communicators_free(&process->communicators);
	free(process->command.bytes);
	free(process->title.bytes);
	free(process);
}
