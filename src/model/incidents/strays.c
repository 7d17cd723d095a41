#include "model/incidents/strays.h"

#include "model/incidents/captures.h"
#include "model/incidents/pointers.h"

/* Drops the sites whose latest job is in that span of time. */
static void excuse(struct strays *strays, struct range ns)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < strays->count; i++)
		if (!range_has(ns, strays->sites[i].last_ns))
			strays->sites[kept++] = strays->sites[i];
	strays->count = kept;
}

/*
 * A library's call that also fills the capture knows its stream, and means the rest to run at once.
 * Such a call comes before those inside it, unless it was slow or acquires something.
 */
static void settle_library_call(struct stray_watch *watch)
{
	struct strays *strays = &watch->strays;

	if (range_has(watch->library_ns, watch->captured_ns))
		excuse(strays, watch->library_ns);
	for (uint32_t i = 0; i < strays->count; i++)
		if (range_has(watch->library_ns, strays->sites[i].first.at.ns))
			strays->sites[i].library_call = watch->library_call;
}

/*
 * Whether all the device memory that it is handed is new, as a table is on its first use. The
 * variables of a module are in no block, and cuFFT sets them as it loads one.
 */
static bool only_fills_new_memory(const struct stray_watch *watch, const struct estate *estate,
				  const struct seen_call *call)
{
	struct pointers pointers;
	bool any = watch->has_loaded_code && call->meaning->job == JOB_COPY;

	if (!any && !watch->has_allocated)
		return false;
	pointers_find(&pointers, call);
	for (uint32_t i = 0; i < pointers.count; i++) {
		const struct block *block = blocks_around(&estate->of_driver, pointers.items[i]);

		if (!block || api_kinds[block->site->kind].place != PLACE_DEVICE)
			continue;
		if (block->acquired_ns < watch->began_ns || block->site->pool)
			return false;
		any = true;
	}
	return any;
}

static struct stray *site_of(struct strays *strays, const struct seen_call *call, uint64_t launched)
{
	for (struct stray *site = strays->sites; site < strays->sites + strays->count; site++)
		if (site->first.at.actor.stack == call->at.actor.stack &&
		    site->first.at.actor.call == call->at.actor.call &&
		    site->first.launched == launched)
			return site;
	return NULL;
}

void strays_add(struct stray_watch *watch, const struct estate *estate,
		const struct seen_call *call)
{
	uint64_t launched = call->meaning->job == JOB_KERNEL ? call->launched : 0;
	struct strays *strays = &watch->strays;
	struct stray *site = site_of(strays, call, launched);

	if (!site && strays->count == MAX_STRAY_SITES) {
		strays->has_more = true;
		return;
	}
	if (!site) {
		if (only_fills_new_memory(watch, estate, call))
			return;
		site = &strays->sites[strays->count++];
		*site = (struct stray){{call->at, launched, NULL},
				       call->meaning->job,
				       .nested = call->event->record->depth};
	}
	site->count++;
	site->last_ns = call->at.ns;
	settle_library_call(watch);
}

void strays_note_captured(struct stray_watch *watch, const struct seen_call *call)
{
	watch->captured_ns = call->at.ns;
	settle_library_call(watch);
}

void strays_note_acquisition(struct stray_watch *watch, const struct deed *deed)
{
	watch->has_allocated |= deed->bytes && !stack_pool(deed->actor.stack);
	watch->has_loaded_code |= (api_kinds[deed->kind].flags & KIND_IS_CODE) != 0;
}

/* Code that relaxes its thread's mode knows of captures. Only the mode that ends is recorded. */
static void note_mode_change(struct stray_watch *watch, const struct seen_call *call)
{
	if (watch->strays.count &&
	    value_number(call->api, seen_arguments(call), "mode") == CAPTURE_RELAXED)
		excuse(&watch->strays, (struct range){watch->mode_changed_ns, call->at.ns + 1});
	watch->mode_changed_ns = call->at.ns;
}

void strays_note_call(struct stray_watch *watch, const struct seen_call *call)
{
	const struct record *record = call->event->record;

	if (!strcmp(call->at.actor.call, "cuThreadExchangeStreamCaptureMode")) {
		note_mode_change(watch, call);
	} else if (call->api->functions[record->function].library && !record->depth) {
		watch->library_call = call->at.actor.call;
		watch->library_ns =
			(struct range){call->at.ns, call->at.ns + call->event->duration_ns + 1};
		settle_library_call(watch);
	}
}
