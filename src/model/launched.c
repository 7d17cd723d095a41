#include "model/launched.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/meaning.h"
#include "params/fingerprint.h"

struct launched *launched_create(void)
{
	return memory_zeroed(1, sizeof(struct launched));
}

static void define(struct launched *launched, const struct event *event)
{
	const struct record_kernel *definition = (const void *)event->record->payload;
	const char *symbol = record_kernel_symbol(definition);
	bool has_layout = definition->param_count != KERNEL_NO_LAYOUT;
	struct launched_kernel *known;

	if (!*symbol) {
		map_remove(&launched->by_handle, definition->handle, event->image);
		return;
	}
	known = map_get_or_add(&launched->by_symbol, hash_string(0, symbol), 0, sizeof(*known));
	if (!known->kernel)
		*list_push(&launched->list) = known;
	if (!known->kernel || (has_layout && !known->kernel->has_layout)) {
		kernel_destroy(known->kernel);
		known->kernel = kernel_create(symbol, strlen(symbol), definition);
		known->model = launched->model;
	}
	known->has_variants |=
		has_layout && kernel_fingerprint(definition) != known->kernel->fingerprint;
	map_put(&launched->by_handle, definition->handle, event->image, known);
}

static void count_launch(struct launched *launched, const struct event *event)
{
	const struct model *model = launched->model;
	const struct record *call = event->record;
	const struct meaning *meaning = meaning_of(launched->meanings, call->function);
	struct launched_kernel *known;

	if (call->result || call->flags & (RECORD_OWN | RECORD_INJECTED) ||
	    event->start_ns < model->scope.since_ns)
		return;
	launched->replays += meaning->job == JOB_GRAPH;
	if (meaning->job != JOB_KERNEL || !meaning->job_word)
		return;
	known = map_get(&launched->by_handle, call->payload[meaning->job_word - 1], event->image);
	if (!known)
		launched->unnamed++;
	else if (!known->launches++)
		known->first = (struct actor){api_function_name(model->api, call->function),
					      stacks_find(&model->stacks, record_stack(call))};
}

/* A thread defines a kernel before it launches it, so the order of the file will do. */
static void take(void *context, const struct event *events, size_t count)
{
	struct launched *launched = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (map_get(&launched->model->left_out, event->image, 0))
			continue;
		if (event->record->kind == RECORD_CALL)
			count_launch(launched, event);
		else if (event->record->kind == RECORD_KERNEL)
			define(launched, event);
	}
}

struct event_sink launched_begin(struct launched *launched, const struct model *model)
{
	free(launched->meanings);
	map_clear(&launched->by_handle);
	launched->meanings = meanings_create(model->api);
	launched->model = model;
	return (struct event_sink){take, launched};
}

const struct launched_kernel *launched_find(const struct launched *launched, const char *symbol)
{
	return map_get(&launched->by_symbol, hash_string(0, symbol), 0);
}

void launched_destroy(struct launched *launched)
{
	if (!launched)
		return;
	for (size_t i = 0; i < launched->list.count; i++)
		kernel_destroy(launched->list.items[i]->kernel);
	map_free(&launched->by_symbol, free);
	map_free(&launched->by_handle, NULL);
	free(launched->list.items);
	free(launched->meanings);
	free(launched);
}
