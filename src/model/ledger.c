#include "model/ledger.h"

#include <stdlib.h>

#include "format/merge.h"
#include "model/incidents/forks.h"
#include "model/incidents/watch.h"

#define FLOOD (4 * MIB)
/* Of launches and copies. No GPU takes them at such a rate. */
#define FLOOD_OF_JOBS (32 * MIB)
#define MAX_PARAM_WORDS 64
/* Of every device allocation. */
#define ALIGNMENT 256

struct ledger {
	const struct api_tables *api;
	const struct stacks *stacks;
	uint64_t since_ns;
	struct span_names span_names;
	enum span_stage span_stage; /* By the marks of any process. */
	struct holdings_observer observer;
	bool lacks_tensors;
	struct meanings *meanings;
	struct merge *merge;
	struct map estates; /* By image. */
	struct estate *last_estate;
	uint32_t last_image;
	struct context_set {
		uint32_t image, tid;
		uint64_t context;
	} last_setting;
	bool has_searches; /* So far, in the order of the file; or plans that may amount to one. */
	struct values *values, *watchers_values; /* Large: these go with the last event. */
};

static struct estate *estate_of(struct ledger *ledger, uint32_t image)
{
	if (likely(ledger->last_estate && ledger->last_image == image))
		return ledger->last_estate;
	ledger->last_image = image;
	ledger->last_estate = map_get(&ledger->estates, image, 0);
	if (!ledger->last_estate) {
		ledger->last_estate = estate_create(ledger->since_ns);
		ledger->last_estate->holdings.observer = ledger->observer;
		ledger->last_estate->holdings.image = image;
		ledger->last_estate->holdings.lacks_tensors = ledger->lacks_tensors;
		marks_follow_others(&ledger->last_estate->holdings, ledger->span_stage);
		map_put(&ledger->estates, image, 0, ledger->last_estate);
	}
	return ledger->last_estate;
}

static void note_progress(struct holdings *holdings, const struct meaning *meaning,
			  const struct record *call)
{
	uint64_t kernel = meaning->launched_word ? call->payload[meaning->launched_word - 1] : 0;
	struct beat *beat;

	if (!holdings->now.by[BY_CALLS]++)
		holdings->first_call_ns = holdings->now.by[BY_TIME];
	holdings->now.by[BY_EVENTS]++;
	holdings->now.by[BY_LAUNCHES] += meaning->launches;
	/* An acquisition's beat is its site's. */
	if (meaning->acquires || !holdings->counting)
		return;
	beat = map_get_or_add(&holdings->beats, call->function, kernel, sizeof(*beat));
	beat_add(beat, &holdings->now);
	if (meaning->launches)
		beat_add(&holdings->launches, &holdings->now);
}

static void note_uses(struct blocks *blocks, const struct meaning *meaning,
		      const struct record *call, const struct capture *params)
{
	for (const struct use *use = meaning->uses;
	     use < meaning->uses + MEANING_MAX_USES && use->word; use++)
		if (call->payload[use->word - 1])
			blocks_note_use(blocks, use->kind, call->payload[use->word - 1]);
	for (size_t i = 0; params && i < LEAST(params->size / 8U, MAX_PARAM_WORDS); i++) {
		uint64_t word = api_load(params->bytes + i * 8, 8);

		if (word >> 32 && word % ALIGNMENT == 0)
			blocks_note_use(blocks, KIND_DEVICE, word);
	}
}

static void apply(struct estate *estate, const struct deed *deed, const struct seen_call *call)
{
	estate_apply(estate, deed, call->result);
	if (!call->result)
		watch_deed(estate, deed, call);
}

/* A call may acquire an array of handles. */
static void apply_to_each(struct estate *estate, struct deed *deed, const struct value *values,
			  const struct seen_call *call)
{
	if (!values || values->form != VALUE_LIST) {
		apply(estate, deed, call);
		return;
	}
	for (const struct value *value = values->children; value; value = value->next) {
		deed->value = value->bits;
		apply(estate, deed, call);
	}
}

static void replay_effects(struct ledger *ledger, struct estate *estate,
			   const struct seen_call *seen)
{
	const struct api_tables *api = ledger->api;
	const struct event *event = seen->event;
	const struct record *call = event->record;
	const struct api_function *function = &api->functions[call->function];
	const struct value *arguments = ledger->values->nodes;
	bool succeeded = call->kind == RECORD_CALL && !seen->result;
	struct deed deed;

	values_decode(ledger->values, api, call);
	if (!(function->flags & API_DESCRIBES))
		descriptors_link(&estate->descriptors, api, ledger->values);
	else if (succeeded)
		descriptors_learn(&estate->descriptors, api, arguments);
	for (size_t i = 0; i < seen->meaning->effect_count; i++) {
		const struct api_effect *effect = &seen->meaning->effects[i];

		if (effect->action >= ACTION_SEARCH) {
			struct access access = {effect,		api,
						arguments,	event,
						seen->at.actor, estate_device(estate, call->tid)};

			if (succeeded)
				searches_apply(&estate->searches, &access);
			else if (function->library)
				searches_pass_over(&estate->searches, event);
			continue;
		}
		deed_read(&deed, effect, api, arguments, event);
		deed.actor = seen->at.actor;
		if (call->kind == RECORD_CALL)
			apply_to_each(estate, &deed,
				      value_find(api, arguments, effect->operands[OPERAND_VALUE]),
				      seen);
		else if (deed.action == ACTION_RELEASE)
			estate->suspect = deed;
	}
}

static struct seen_call see(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	const struct record *call = event->record;
	struct seen_call seen = {
		ledger->api,
		event,
		meaning_of(ledger->meanings, call->function),
		{.actor = {api_function_name(ledger->api, call->function),
			   stacks_find(ledger->stacks, record_stack(call))}},
		.scratch = ledger->watchers_values,
	};

	watch_prepare(estate, &seen);
	return seen;
}

/* Calls are both sorted and replayed by this. A failure comes after those inside it. */
static uint64_t takes_effect_at(const struct meaning *meaning, const struct event *call)
{
	bool at_end = meaning->takes_effect_at_end || (call->record->result && !meaning->releases);

	return call->start_ns + (at_end ? call->duration_ns : 0);
}

static void replay_call(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	const struct record *call = event->record;
	struct seen_call seen = see(ledger, estate, event);
	const struct meaning *meaning = seen.meaning;
	bool searched = searches_any(&estate->searches);
	uint64_t bad_frees = estate->bad_free_count;

	holdings_advance(&estate->holdings, takes_effect_at(meaning, event));
	/* It was never made, so it had no effect and says nothing of its arguments. */
	if (unlikely(call->flags & RECORD_INJECTED)) {
		if (seen.result)
			watch_failure(estate, &seen);
		return;
	}
	if (!(ledger->api->functions[call->function].flags & API_QUERY)) {
		if (!meaning->releases)
			note_progress(&estate->holdings, meaning, call);
		note_uses(&estate->of_driver, meaning, call, seen.params);
	}
	if (unlikely(searched) && meaning->launches && !call->result)
		searches_launch(&estate->searches, event, seen.params);
	if (meaning->job && !call->result)
		watch_job(estate, &seen);
	else if (unlikely(estate->graphs.captures.count) && !call->result)
		watch_amid_capture(estate, &seen);
	if (meaning->describes || (meaning->effect_count && (!meaning->needs_search || searched ||
							     call->flags & RECORD_RESUMED)))
		replay_effects(ledger, estate, &seen);
	seen.is_explained = estate->bad_free_count != bad_frees;
	if (unlikely(seen.result))
		watch_failure(estate, &seen);
}

static void replay_open(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	struct seen_call seen = see(ledger, estate, event);

	replay_effects(ledger, estate, &seen);
}

static void replay_block(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	const struct record *record = event->record;
	struct holdings *holdings = &estate->holdings;

	if (record->kind == RECORD_ACQUIRE) {
		holdings->now.by[BY_EVENTS]++;
		holdings->now.by[BY_CALLS] += record->function == BLOCK_TENSOR;
		holdings->has_heap |= record->function != BLOCK_TENSOR;
	}
	estate_apply_block(
		estate, event,
		stacks_find(ledger->stacks, ((const struct record_block *)record->payload)->stack));
}

static void replay_mark(struct ledger *ledger, struct estate *estate, const struct record *record)
{
	const char *name = record_second_string(record);
	enum span_stage stage = span_after_mark(ledger->span_stage, ledger->span_names, name);

	if (record->function == RANGE_FAREWELL) {
		marks_bid_farewell(&estate->holdings);
		return;
	}
	marks_add(&estate->holdings, ledger->span_names, name);
	for (size_t i = 0; stage != ledger->span_stage && i < ledger->estates.capacity; i++) {
		struct estate *other = ledger->estates.entries[i].value;

		if (other && !other->closed)
			marks_follow_others(&other->holdings, stage);
	}
	ledger->span_stage = stage;
}

static void replay(void *context, const struct event *event, size_t one)
{
	struct ledger *ledger = context;
	const struct record *record = event->record;
	struct estate *estate;

	(void)one;
	if (record->kind == RECORD_MARK)
		return;
	estate = estate_of(ledger, event->image);
	if (record->kind == RECORD_KERNEL) {
		watch_define_kernel(estate->watch, record);
		return;
	}
	estate->holdings.tid = record->tid;
	estate->holdings.thread_ends += record->kind == RECORD_THREAD_END;
	if (record->kind == RECORD_CALL) {
		replay_call(ledger, estate, event);
		return;
	}
	holdings_advance(&estate->holdings, event->start_ns);
	if (record->kind == RECORD_OPEN)
		replay_open(ledger, estate, event);
	else if (record->kind == RECORD_SAMPLE)
		holdings_sample(&estate->holdings,
				record->result < 0 ? DEVICE_HOST : (uint16_t)record->result,
				(const void *)record->payload);
	else if (record->kind == RECORD_THREAD_END)
		contexts_forget_thread(&estate->contexts, record->tid);
	else if (record->kind == RECORD_FORK)
		forks_note(estate, ledger->stacks, event);
	else if (record->kind == RECORD_RANGE)
		replay_mark(ledger, estate, record);
	else if (record->kind == RECORD_PROCESS_END)
		estate_close(estate, record->function == ENDING_UNKNOWN ||
					     ending_is_crash(record->function, record->result));
	else if (record->function < BLOCK_SOURCES)
		replay_block(ledger, estate, event);
}

/* Runtimes set the same context again and again. A thread's events come in long runs. */
static bool has_effect(struct ledger *ledger, const struct meaning *meaning,
		       const struct event *event)
{
	const struct record *call = event->record;
	struct context_set setting = {0};
	bool repeats;

	if (meaning_is_on_contents(meaning) && !meaning->needs_search)
		ledger->has_searches = true;
	if (meaning->describes || call->result || (ledger->has_searches && meaning->launches))
		return true;
	if (!meaning->effect_count || (meaning->needs_search && !ledger->has_searches))
		return false;
	if (meaning->effects->action == ACTION_SET_CONTEXT && call->words && !call->result)
		setting = (struct context_set){event->image, call->tid, call->payload[0]};
	repeats = setting.tid && !memcmp(&setting, &ledger->last_setting, sizeof(setting));
	ledger->last_setting = setting;
	return !repeats;
}

static void add_call(struct ledger *ledger, const struct event *event)
{
	const struct meaning *meaning = meaning_of(ledger->meanings, event->record->function);

	/* A call with no effect only marks progress, so in a flood it need not wait its turn. */
	if (!has_effect(ledger, meaning, event) &&
	    merge_backlog(ledger->merge) > (meaning->job ? FLOOD_OF_JOBS : FLOOD))
		note_progress(&estate_of(ledger, event->image)->holdings, meaning, event->record);
	else
		merge_add(ledger->merge, event, takes_effect_at(meaning, event));
}

void ledger_add(struct ledger *ledger, const struct event *event)
{
	const struct record *record = event->record;

	switch (record->kind) {
	case RECORD_CALL:
		if (ledger_heeds_call(ledger->api, record))
			add_call(ledger, event);
		break;
	case RECORD_OPEN:
	case RECORD_KERNEL:
	case RECORD_ACQUIRE:
	case RECORD_RELEASE:
	case RECORD_SAMPLE:
	case RECORD_THREAD_END:
	case RECORD_FORK:
	case RECORD_PROCESS_END:
		merge_add(ledger->merge, event, event->start_ns);
		break;
	case RECORD_RANGE:
		if (record->function == RANGE_MARK || record->function == RANGE_FAREWELL)
			merge_add(ledger->merge, event, event->start_ns);
		break;
	case RECORD_TIMING:
		ledger->lacks_tensors |= record->function == TIMING_WANTED && record->result;
		break;
	case RECORD_MARK:
		event_send(merge_sink(ledger->merge), event);
		break;
	default:
		break;
	}
}

void ledger_add_blocked(struct ledger *ledger, const struct event *event)
{
	const struct meaning *meaning = meaning_of(ledger->meanings, event->record->function);

	if (meaning_is_on_contents(meaning) && ledger_heeds_call(ledger->api, event->record))
		merge_add(ledger->merge, event, event->start_ns);
}

struct ledger *ledger_create(const struct api_tables *api, const struct stacks *stacks,
			     uint64_t since_ns)
{
	struct ledger *ledger = memory_zeroed(1, sizeof(*ledger));

	ledger->api = api;
	ledger->stacks = stacks;
	ledger->since_ns = since_ns;
	ledger->merge = merge_create((struct event_sink){replay, ledger});
	ledger->meanings = meanings_create(api);
	ledger->values = memory_check(malloc(sizeof(*ledger->values)));
	ledger->watchers_values = memory_check(malloc(sizeof(*ledger->values)));
	return ledger;
}

void ledger_observe(struct ledger *ledger, struct holdings_observer observer)
{
	ledger->observer = observer;
}

void ledger_want_span(struct ledger *ledger, struct span_names names)
{
	ledger->span_names = names;
}

void ledger_count_since(struct ledger *ledger, uint64_t since_ns)
{
	ledger->since_ns = since_ns;
}

enum span_stage ledger_span_stage(const struct ledger *ledger)
{
	return ledger->span_stage;
}

void ledger_visit_since(struct ledger *ledger, uint32_t image, uint64_t ns,
			void (*visit)(void *context, const struct block *block), void *context)
{
	const struct estate *estate = estate_of(ledger, image);

	blocks_visit_since(&estate->of_driver, ns, visit, context);
	blocks_visit_since(&estate->of_hooks, ns, visit, context);
}

static void free_what_replays(struct ledger *ledger)
{
	merge_destroy(ledger->merge);
	free(ledger->meanings);
	free(ledger->values);
	free(ledger->watchers_values);
	ledger->merge = NULL;
	ledger->meanings = NULL;
	ledger->values = ledger->watchers_values = NULL;
}

void ledger_finish(struct ledger *ledger, uint64_t end_ns)
{
	merge_finish(ledger->merge);
	for (size_t i = 0; i < ledger->estates.capacity; i++) {
		struct estate *estate = ledger->estates.entries[i].value;

		if (estate && !estate->closed) {
			holdings_advance(&estate->holdings, end_ns);
			estate_close(estate, false);
		}
	}
	free_what_replays(ledger);
}

const struct holdings *ledger_holdings(struct ledger *ledger, uint32_t image)
{
	return &estate_of(ledger, image)->holdings;
}

struct estate *ledger_estate(struct ledger *ledger, uint32_t image)
{
	return estate_of(ledger, image);
}

void ledger_show_waiting(const struct ledger *ledger, struct event_sink to)
{
	merge_show(ledger->merge, to);
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	map_free(&ledger->estates, estate_destroy);
	free_what_replays(ledger);
	free(ledger);
}
