#include "model/estate.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "model/bad_frees.h"
#include "model/incidents/watch.h"

enum refusal {
	REFUSED_VALUE,	 /* The driver does not know the address or handle. */
	REFUSED_UNKNOWN, /* Likewise, but libraries ask like this on purpose. */
	REFUSED_FOR_NOW, /* The block is still there, and the program can try again. */
	REFUSED_AS_LATE, /* Its context is over, or broken. The program has done its part. */
};

static const struct {
	const char *result;
	enum refusal refusal;
} refusals[] = {
	{"*_INVALID_VALUE", REFUSED_VALUE},	{"*_INVALID_HANDLE", REFUSED_VALUE},
	{"*_CAPTURE_*", REFUSED_FOR_NOW},	{"*_NOT_PERMITTED", REFUSED_FOR_NOW},
	{"*_NOT_SUPPORTED", REFUSED_FOR_NOW},	{"*_NOT_REGISTERED", REFUSED_UNKNOWN},
	{"*_INVALID_CONTEXT", REFUSED_FOR_NOW}, {"*", REFUSED_AS_LATE},
};

static const struct {
	enum kind kind;
	const char *acquire, *release;
} sources[BLOCK_SOURCES] = {
	[BLOCK_TENSOR] = {KIND_TENSOR, "PyTorch's allocator", "PyTorch's allocator"},
	[BLOCK_HEAP] = {KIND_HEAP, "malloc", "free"},
	[BLOCK_REALLOC] = {KIND_HEAP, "realloc", "realloc"},
	[BLOCK_MMAP] = {KIND_MMAP, "mmap", "munmap"},
	[BLOCK_MREMAP] = {KIND_MMAP, "mremap", "mremap"},
};

struct estate *estate_create(uint64_t since_ns)
{
	struct estate *estate = memory_zeroed(1, sizeof(*estate));

	estate->holdings.since_ns = estate->holdings.incidents.since_ns = since_ns;
	estate->of_driver.holdings = estate->of_hooks.holdings = &estate->holdings;
	estate->mappings.holdings = estate->searches.holdings = &estate->holdings;
	estate->searches.tunings.holdings = &estate->holdings;
	estate->searches.of_driver = &estate->of_driver;
	estate->searches.of_hooks = &estate->of_hooks;
	estate->searches.graphs = &estate->graphs;
	estate->watch = watch_create();
	return estate;
}

int estate_device(const struct estate *estate, uint32_t tid)
{
	return contexts_device(&estate->contexts, contexts_current(&estate->contexts, tid));
}

static int device_of(const struct estate *estate, const struct deed *deed)
{
	const struct block *from;

	if (api_kinds[deed->kind].place == PLACE_HOST)
		return DEVICE_HOST;
	if (deed->device != DEVICE_UNSAID)
		return deed->device;
	from = blocks_find_live(&estate->of_driver, KIND_POOL, deed->owner);
	if (!from)
		from = blocks_find_live(&estate->of_driver, KIND_STREAM, deed->stream);
	return from ? from->site->account->device : estate_device(estate, deed->tid);
}

static void acquire(struct estate *estate, const struct deed *deed, uint64_t ns)
{
	struct block *block = blocks_find_live(&estate->of_driver, deed->kind, deed->value);
	struct site *site;

	/* With a size it is a new one, whose predecessor's release is late. */
	if (block && block->site->kind == deed->kind && !deed->bytes &&
	    api_kinds[deed->kind].flags & KIND_IS_COUNTED) {
		block->references++;
	} else if (deed->value) {
		site = holdings_site(&estate->holdings, deed->actor, deed->kind,
				     device_of(estate, deed));
		block = blocks_acquire(&estate->of_driver, site, deed->value, deed->bytes, ns,
				       false);
		block->owner = contexts_current(&estate->contexts, deed->tid);
		charges_collect(&estate->charges, block, deed);
		charges_offer(&estate->charges, block, deed);
	}
}

static void release_block(struct estate *estate, struct blocks *blocks, struct block *block,
			  struct actor actor, uint64_t ns)
{
	if (unlikely(searches_any(&estate->searches)) && block && block->state == BLOCK_LIVE &&
	    (api_kinds[block->site->kind].flags & KIND_IS_ADDRESS ||
	     block->site->kind == KIND_MAPPING))
		searches_forget(&estate->searches, block->value,
				block->site->kind == KIND_MAPPING ? block->extent : block->bytes);
	blocks_release(blocks, block, actor, ns);
}

static void release(struct estate *estate, const struct deed *deed, uint64_t ns)
{
	release_block(estate, &estate->of_driver,
		      blocks_find(&estate->of_driver, deed->kind, deed->value), deed->actor, ns);
}

static void fail_to_release(struct estate *estate, const struct deed *deed, const char *result)
{
	const struct block *block = blocks_find(&estate->of_driver, deed->kind, deed->value);
	bool is_address = api_kinds[deed->kind].flags & KIND_IS_ADDRESS;
	size_t row = 0;

	while (fnmatch(refusals[row].result, result, 0))
		row++;
	/* The driver reads a stale handle's freed memory, so any result may come of it. */
	if (refusals[row].refusal <= REFUSED_UNKNOWN ||
	    (block && block->state == BLOCK_RELEASED && !strstr(result, "DEINITIALIZED") &&
	     !is_address))
		bad_frees_explain(estate, deed,
				  is_address && refusals[row].refusal == REFUSED_VALUE);
	else if (refusals[row].refusal == REFUSED_AS_LATE ||
		 (block && block->state == BLOCK_ABANDONED))
		release(estate, deed, deed->start_ns);
}

/* A mapping keeps its allocation alive, as a handle to it does. Its bytes count there alone. */
static void map(struct estate *estate, const struct deed *deed)
{
	struct block *allocation = blocks_find_live(&estate->of_driver, KIND_VIRTUAL, deed->owner);
	struct site *site =
		holdings_site(&estate->holdings, deed->actor, KIND_MAPPING, DEVICE_HOST);
	struct block *mapping =
		blocks_acquire(&estate->of_driver, site, deed->value, 0, deed->end_ns, false);

	mapping->owner = deed->owner;
	mapping->extent = deed->bytes;
	if (allocation)
		allocation->references++;
}

static void unmap(struct estate *estate, const struct deed *deed)
{
	struct blocks *blocks = &estate->of_driver;
	struct block *mapping;

	for (uint64_t done = 0, ns = deed->start_ns;
	     done < deed->bytes &&
	     (mapping = blocks_find_live(blocks, KIND_MAPPING, deed->value + done)) &&
	     mapping->acquired_ns <= ns;) {
		struct block *allocation = blocks_find_live(blocks, KIND_VIRTUAL, mapping->owner);

		done += mapping->extent;
		if (allocation && allocation->acquired_ns <= mapping->acquired_ns)
			blocks_release(blocks, allocation, deed->actor, ns);
		release_block(estate, blocks, mapping, deed->actor, ns);
	}
}

static void launch_graph(struct estate *estate, const struct deed *launch)
{
	const struct plan *plan = graphs_plan(&estate->graphs, launch->value);

	for (size_t i = 0; plan && i < plan->deeds.count; i++)
		(plan->deeds.items[i].action == ACTION_ACQUIRE ? acquire : release)(
			estate, &plan->deeds.items[i], launch->start_ns);
}

static void apply_success(struct estate *estate, const struct deed *deed)
{
	estate->ended_context = 0;
	switch (deed->action) {
	case ACTION_ACQUIRE:
		if (!graphs_capture(&estate->graphs, deed))
			acquire(estate, deed, deed->end_ns);
		break;
	case ACTION_RELEASE:
		if (!graphs_capture(&estate->graphs, deed))
			release(estate, deed, deed->start_ns);
		if (deed->kind == KIND_STREAM)
			graphs_forget_stream(&estate->graphs, deed->value);
		break;
	case ACTION_MAP:
		map(estate, deed);
		break;
	case ACTION_UNMAP:
		unmap(estate, deed);
		break;
	case ACTION_LAUNCH_GRAPH:
		launch_graph(estate, deed);
		break;
	case ACTION_COMPLETE:
		charges_collect(&estate->charges,
				blocks_find_live(&estate->of_driver, KIND_PLAN, deed->value), deed);
		break;
	case ACTION_ADD_NODE:
	case ACTION_EDIT_NODE:
	case ACTION_AWAIT_STREAM ... ACTION_AWAIT_CONTEXT:
		break;
	case ACTION_END_CAPTURE:
		if (graphs_end_capture(&estate->graphs, deed))
			acquire(estate, deed, deed->end_ns);
		break;
	case ACTION_CREATE_CONTEXT ... ACTION_RESET_PRIMARY:
		estate->ended_context = contexts_apply(&estate->contexts, deed);
		if (estate->ended_context) {
			blocks_abandon(&estate->of_driver, estate->ended_context, deed->actor);
			searches_finish(&estate->searches);
		}
		break;
	default:
		graphs_apply(&estate->graphs, deed);
	}
}

void estate_apply(struct estate *estate, const struct deed *deed, const char *result)
{
	if (likely(!result))
		apply_success(estate, deed);
	else if (deed->action == ACTION_RELEASE)
		fail_to_release(estate, deed, result);
	else if (deed->action == ACTION_END_CAPTURE)
		graphs_end_capture(&estate->graphs, deed);
}

static void release_hooked(struct estate *estate, const struct event *event, enum kind kind,
			   struct actor actor)
{
	const struct record_block *gone = (const void *)event->record->payload;
	struct block *block = blocks_find(&estate->of_hooks, kind, gone->address);

	if (likely(block && block->state == BLOCK_LIVE)) {
		release_block(estate, &estate->of_hooks, block, actor, event->start_ns);
		if (estate->suspect.tid == event->record->tid)
			estate->suspect.value = 0;
	} else if (kind == KIND_HEAP) {
		estate->suspect =
			(struct deed){ACTION_RELEASE, 1ULL << kind,	  kind,
				      actor,	      event->record->tid, .value = gone->address};
	}
}

void estate_apply_block(struct estate *estate, const struct event *event, const struct stack *stack)
{
	const struct record *record = event->record;
	const struct record_block *block = (const void *)record->payload;
	enum block_source source = record->function;
	enum kind kind = sources[source].kind;
	bool replaces = source == BLOCK_REALLOC || source == BLOCK_MREMAP;
	struct site *site;

	if (record->kind == RECORD_RELEASE) {
		if (kind != KIND_MMAP)
			release_hooked(estate, event, kind,
				       (struct actor){sources[source].release, stack});
		else if (!mappings_remove(&estate->mappings, block->address, block->size,
					  event->start_ns) &&
			 replaces)
			estate->moving_a_file = record->tid;
		return;
	}
	if (unlikely(source == BLOCK_MREMAP && estate->moving_a_file == record->tid)) {
		estate->moving_a_file = 0;
		return;
	}
	if (kind == KIND_TENSOR)
		watch_note_stack(estate->watch, stack);
	site = holdings_site(&estate->holdings, (struct actor){sources[source].acquire, stack},
			     kind, kind == KIND_TENSOR ? (uint16_t)record->result : DEVICE_HOST);
	site->in_log = record->flags & RECORD_IN_LOG;
	if (kind == KIND_MMAP)
		mappings_add(&estate->mappings, site, block->address, block->size, event->start_ns,
			     replaces);
	else
		blocks_acquire(&estate->of_hooks, site, block->address, block->size,
			       event->start_ns, replaces);
}

const char *estate_hook_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (!strcmp(sources[i].acquire, name))
			return sources[i].acquire;
	return NULL;
}

void estate_close(struct estate *estate, bool crashed)
{
	if (crashed)
		bad_frees_explain(estate, &estate->suspect, false);
	watch_close(estate);
	marks_finish(&estate->holdings);
	estate->suspect.value = 0;
	estate->closed = true;
	searches_finish(&estate->searches);
	descriptors_free(&estate->descriptors);
	charges_free(&estate->charges);
	blocks_free(&estate->of_driver);
	blocks_free(&estate->of_hooks);
	mappings_free(&estate->mappings);
	contexts_free(&estate->contexts);
	graphs_free(&estate->graphs);
	map_free(&estate->bad_frees_by_stack, NULL);
}

void estate_destroy(void *estate)
{
	estate_close(estate, false);
	holdings_free(&((struct estate *)estate)->holdings);
	free(estate);
}
