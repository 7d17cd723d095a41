#include "model/incidents/stale.h"

#include <stdlib.h>

#include "base/hash.h"

static void release_detail(void *stale)
{
	free(((struct stale *)stale)->params);
}

static struct incident *add_stale(struct estate *estate, const struct seen_call *call,
				  struct stale stale)
{
	const struct stack *free_stack = stale.region.released_by.stack;
	uint64_t cause = hash_word(hash_word(stale.use, (uintptr_t)stale.kernel),
				   (free_stack ? free_stack->shape : 0) + stale.was_replaced);
	struct incident *incident = incident_of_call(estate, INCIDENT_STALE_POINTER, call, cause);

	if (incident->detail)
		return incident;
	if (call->params)
		stale.params = memory_copy(call->params, capture_span(call->params->size));
	*(struct stale *)incident_add_detail(incident, sizeof(stale), release_detail) = stale;
	return incident;
}

/* Mappings that lie side by side are one block to the program. */
static struct region whole_block(const struct regions *regions, const struct region *region,
				 const struct extent *extent)
{
	struct region block = *region;

	while (block.kind == KIND_MAPPING && extent->bytes > block.to - extent->address &&
	       (region = region_at(&regions->live, block.to)) && region->kind == KIND_MAPPING)
		block.to = region->to;
	return block;
}

static bool could_be_in(const struct extent *extent, const struct region *region)
{
	return !extent->is_of_host || api_kinds[region->kind].place == PLACE_HOST;
}

/*
 * The driver checks a copy's addresses. So where it takes a freed one, something that is not seen
 * here has come to lie there, as the host's heap may; unless a pool has only kept it mapped.
 */
static struct incident *check_freed(const struct regions *regions, struct estate *estate,
				    const struct seen_call *call, const struct extent *extent)
{
	const struct region *region = region_at(&regions->freed, extent->address);

	if (!region || !(region->is_pooled || (call->result && could_be_in(extent, region))))
		return NULL;
	return add_stale(estate, call, (struct stale){STALE_COPY, *region, .extent = *extent});
}

static struct incident *check_overrun(const struct regions *regions, struct estate *estate,
				      const struct seen_call *call, const struct extent *extent)
{
	const struct region *region = region_at(&regions->live, extent->address);
	struct region block;

	if (!region || (region->kind == KIND_REGISTERED && !call->result))
		return NULL;
	block = whole_block(regions, region, extent);
	if (extent->bytes <= block.to - extent->address)
		return NULL;
	return add_stale(estate, call, (struct stale){STALE_OVERRUN, block, .extent = *extent});
}

static struct incident *check_launch(const struct regions *regions, struct estate *estate,
				     const struct seen_call *call)
{
	const struct capture *params = call->params;

	for (uint32_t offset = 0; params && offset + 8 <= params->size; offset += 8) {
		uint64_t address = api_load(params->bytes + offset, 8);
		const struct region *region = region_at(&regions->freed, address);

		if (unlikely(region))
			return add_stale(estate, call,
					 (struct stale){STALE_LAUNCH,
							*region,
							{.address = address},
							true,
							watch_kernel(estate, call->launched),
							offset,
							.nested = call->event->record->depth});
	}
	return NULL;
}

static struct incident *check_replay(struct stale_finder *finder, struct estate *estate,
				     const struct seen_call *call)
{
	const struct graph_pointer *pointer =
		graph_pointers_find_stale(&finder->graphs, &finder->regions, call->launched);

	if (!pointer)
		return NULL;
	return add_stale(estate, call,
			 (struct stale){
				 STALE_REPLAY,
				 *pointer->region,
				 {.address = pointer->address},
				 pointer->kernel,
				 watch_kernel(estate, pointer->kernel),
				 pointer->offset,
				 .nested = pointer->nested,
				 .added_by = pointer->added_by,
				 .was_replaced = !graph_pointer_dangles(pointer, &finder->regions),
			 });
}

/* Where a node goes: to a graph, or else to the capture that took the call. */
struct target_graph {
	struct stale_finder *finder;
	const struct seen_call *call;
	uint64_t graph;
};

static void add_pointer(struct target_graph to, uint64_t address, uint64_t kernel, uint32_t offset)
{
	struct region *region = region_at(&to.finder->regions.live, address);

	if (region)
		graph_pointers_add(&to.finder->graphs, to.graph, to.call->capture,
				   &(struct graph_pointer){region, address, to.call->at.actor,
							   kernel, offset,
							   to.call->event->record->depth});
}

static void add_params(struct target_graph to, uint64_t kernel, const uint8_t *bytes, size_t size)
{
	for (uint32_t offset = 0; kernel && offset + 8 <= size; offset += 8)
		add_pointer(to, api_load(bytes + offset, 8), kernel, offset);
}

static void add_extents(struct target_graph to, struct extents extents)
{
	for (size_t i = 0; i < extents.count; i++)
		add_pointer(to, extents.items[i].address, 0, 0);
}

static void add_node(struct target_graph to)
{
	const struct value *params = value_find_params(seen_arguments(to.call));
	const struct values *values = to.call->scratch;
	uint64_t kernel = 0;

	for (const struct value *value = values->nodes + 1; value < values->nodes + values->count;
	     value++) {
		if (value->form == VALUE_SCALAR && value->member->role == API_ROLE_LAUNCHED &&
		    !kernel)
			kernel = value->bits;
		add_extents(to, transfer_extents_of(to.call->api, value));
	}
	if (params)
		add_params(to, kernel, params->bytes, params->size);
}

struct incident *stale_check_job(struct stale_finder *finder, struct estate *estate,
				 const struct seen_call *call)
{
	struct target_graph capture = {finder, call, 0};
	struct incident *incident = NULL;
	struct extents extents;

	if (call->meaning->job == JOB_GRAPH)
		return check_replay(finder, estate, call);
	if (call->meaning->job == JOB_KERNEL) {
		if (unlikely(call->capture) && call->params)
			add_params(capture, call->launched, call->params->bytes,
				   call->params->size);
		return finder->regions.freed.count ? check_launch(&finder->regions, estate, call)
						   : NULL;
	}
	extents = transfer_extents(call);
	if (call->capture && !call->result)
		add_extents(capture, extents);
	/* An overrun is the surer reason for a refusal. */
	for (size_t i = 0; !incident && i < extents.count; i++)
		incident = check_overrun(&finder->regions, estate, call, &extents.items[i]);
	for (size_t i = 0; !incident && i < extents.count; i++)
		incident = check_freed(&finder->regions, estate, call, &extents.items[i]);
	return incident;
}

void stale_apply(struct stale_finder *finder, struct estate *estate, const struct deed *deed,
		 const struct seen_call *call)
{
	if (deed->action <= ACTION_UNMAP || deed->action == ACTION_ADD_ALLOCATION)
		regions_apply(&finder->regions, deed,
			      contexts_current(&estate->contexts, deed->tid),
			      deed->stream && graphs_capture_origin(&estate->graphs, deed->stream));
	if (estate->ended_context)
		regions_end_context(&finder->regions, estate->ended_context, deed->actor);
	graph_pointers_apply(&finder->graphs, deed);
	if ((deed->action == ACTION_ADD_NODE || deed->action == ACTION_EDIT_NODE) && deed->owner)
		add_node((struct target_graph){finder, call, deed->owner});
}

void stale_free(struct stale_finder *finder)
{
	graph_pointers_free(&finder->graphs);
	regions_free(&finder->regions);
}
