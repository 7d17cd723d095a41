#include "model/refusals.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/value.h"

void refusals_add(struct refusals *refusals, const struct api_tables *api,
		  const struct stacks *stacks, const struct event *event)
{
	const struct record *record = event->record;
	const struct record_refusal *recorded = (const void *)record->payload;
	const struct api_function *function = &api->functions[record->function];
	const struct api_type *results = &api->types[api->libraries[function->library].result_type];
	struct refusal *refusal;

	if (!recorded->code)
		return;
	refusal = map_get_or_add(&refusals->by_key, recorded->code,
				 hash_word(recorded->stack, record->function), sizeof(*refusal));
	refusal->latest_ns = MOST(refusal->latest_ns, event->start_ns);
	if (refusal->count++)
		return;
	refusal->actor = (struct actor){api_text(api, function->base_name),
					stacks_find(stacks, recorded->stack)};
	refusal->result = api_constant_name(api, results, (uint32_t)record->result);
	refusal->code = recorded->code;
	*list_push(&refusals->list) = refusal;
}

void refusals_free(struct refusals *refusals)
{
	map_free(&refusals->by_key, free);
	free(refusals->list.items);
}
