#include "model/refusals.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/value.h"

static struct refusal *refusal_like(struct refusals *refusals, const struct refusal *like)
{
	uint64_t site = hash_word((uintptr_t)like->actor.stack, like->function);
	struct refusal *refusal = map_get(&refusals->by_key, like->code, site);

	if (!refusal) {
		refusal = *list_push(&refusals->list) = memory_copy(like, sizeof(*like));
		map_put(&refusals->by_key, like->code, site, refusal);
	}
	return refusal;
}

void refusals_resume(struct refusals *refusals, const struct refusal *from)
{
	refusal_like(refusals, from);
}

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
	refusal = refusal_like(
		refusals,
		&(struct refusal){
			{api_text(api, function->base_name), stacks_find(stacks, recorded->stack)},
			record->function,
			api_constant_name(api, results, (uint32_t)record->result),
			.code = recorded->code,
		});
	refusal->latest_ns = MOST(refusal->latest_ns, event->start_ns);
	refusal->count++;
}

void refusals_free(struct refusals *refusals)
{
	map_free(&refusals->by_key, free);
	free(refusals->list.items);
}
