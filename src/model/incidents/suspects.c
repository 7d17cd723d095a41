#include "model/incidents/suspects.h"

#include <stdlib.h>

#include "model/incidents/stale.h"

/* What the widest load needs. */
#define VECTOR_BYTES 16
/* Below this, an address is a null pointer with an offset. */
#define NULL_PAGES (64 * KIB)

struct inquiry {
	const struct recent *recent;
	const struct regions *regions;
	enum fault_kind kind;
};

static enum oddity oddity_of(const struct inquiry *inquiry, uint64_t address)
{
	const struct regions *regions = inquiry->regions;

	if (inquiry->kind == FAULT_MISALIGNED)
		return address % VECTOR_BYTES ? ODD_UNALIGNED : ODD_NOTHING;
	if (address < NULL_PAGES)
		return ODD_NULL;
	/* It may be a block's end; and one that is freed by now was not when it was launched. */
	return regions->has_unsized || region_at(&regions->live, address) ||
			       region_at(&regions->live, address - 1) ||
			       region_at(&regions->freed, address)
		       ? ODD_NOTHING
		       : ODD_UNKNOWN;
}

/* Many a pointer is optional, or is to a variable of the device's. */
static bool has_done_no_harm(const struct recent *recent, const struct recent_launch *launch,
			     uint32_t offset, uint64_t address)
{
	for (uint64_t number = recent_first(recent); number < recent->count; number++) {
		const struct recent_launch *other = recent_at(recent, number);
		const struct capture *params =
			other->has_finished && other->launched == launch->launched
				? recent_params(recent, other)
				: NULL;

		if (params && offset + 8 <= params->size &&
		    api_load(params->bytes + offset, 8) == address)
			return true;
	}
	return false;
}

static void examine(struct suspect *suspect, const struct inquiry *inquiry,
		    const struct recent_launch *launch, const struct capture *params)
{
	const struct kernel *kernel = suspect->kernel;

	if (launch->stale && inquiry->kind == FAULT_ADDRESS) {
		const struct stale *stale = launch->stale->detail;

		suspect->oddity = ODD_FREED;
		suspect->offset = stale->offset;
		suspect->stale = launch->stale;
		return;
	}
	for (uint32_t i = 0; kernel && params && i < kernel->param_count; i++) {
		const struct param *param = &kernel->params[i];
		uint64_t address;
		enum oddity oddity;

		if (param->kind != LAYOUT_POINTER || param->offset + 8 > params->size)
			continue;
		address = api_load(params->bytes + param->offset, 8);
		oddity = oddity_of(inquiry, address);
		if (oddity > suspect->oddity &&
		    !has_done_no_harm(inquiry->recent, launch, param->offset, address)) {
			suspect->oddity = oddity;
			suspect->offset = param->offset;
		}
	}
}

static bool are_alike(const struct suspect *a, const struct suspect *b)
{
	return a->kernel == b->kernel && a->at.actor.stack == b->at.actor.stack &&
	       a->at.nearby == b->at.nearby && a->is_graph == b->is_graph && a->oddity == b->oddity;
}

static void add_suspect(struct fault *fault, struct suspect suspect, const struct capture *params)
{
	suspect.count = 1;
	suspect.params = params ? memory_copy(params, sizeof(*params) + params->size) : NULL;
	for (size_t i = 0; i < fault->suspects.count; i++) {
		struct suspect earlier = fault->suspects.items[i];

		if (are_alike(&earlier, &suspect)) {
			suspect.count += earlier.count;
			fault->suspects.items[i] = suspect;
			free(earlier.params);
			return;
		}
	}
	*list_push(&fault->suspects) = suspect;
}

void suspects_add(struct incident *incident, struct estate *estate, const struct recent *recent,
		  const struct regions *regions, uint64_t first)
{
	struct fault *fault = incident->detail;
	struct inquiry inquiry = {recent, regions, fault->kind};

	for (uint64_t number = first; number < recent->count; number++) {
		const struct recent_launch *launch = recent_at(recent, number);
		const struct capture *params = recent_params(recent, launch);
		struct suspect suspect = {launch->at, .is_graph = launch->is_graph,
					  .nested = launch->nested};

		if (launch->has_finished)
			continue;
		suspect.kernel = launch->is_graph ? NULL : watch_kernel(estate, launch->launched);
		if (fault->kind <= FAULT_MISALIGNED)
			examine(&suspect, &inquiry, launch, params);
		if (suspect.stale)
			((struct stale *)suspect.stale->detail)->at_fault++;
		add_suspect(fault, suspect, params);
	}
}

void suspects_free(void *context)
{
	struct fault *fault = context;

	for (size_t i = 0; i < fault->suspects.count; i++)
		free(fault->suspects.items[i].params);
	free(fault->suspects.items);
}
