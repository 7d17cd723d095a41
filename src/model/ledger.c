#include "model/ledger.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>

#include "format/merge.h"
#include "model/estate.h"

#define FLOOD (4 * MIB)
#define MAX_USES 4
#define MAX_PARAM_WORDS 64
/* Of every device allocation. */
#define ALIGNMENT 256

/* What a function means here. Words are numbered from 1. */
struct meaning {
	const struct api_effect *effects;
	uint8_t effect_count;
	bool releases, acquires, launches, needs_capture;
	bool needs_search; /* Its effects are all on contents, and none of them is a search. */
	bool takes_effect_at_end, describes;
	uint8_t launched_word;
	uint32_t params_member;
	struct use {
		uint8_t word, kind;
	} uses[MAX_USES];
};

static bool is_on_contents(const struct meaning *meaning)
{
	return meaning->effect_count && meaning->effects->action >= ACTION_SEARCH;
}

struct ledger {
	const struct api_tables *api;
	const struct stacks *stacks;
	uint64_t since_ns;
	struct meaning *meanings; /* By function. */
	struct merge *merge;
	struct map estates; /* By image. */
	struct estate *last_estate;
	uint32_t last_image;
	struct context_set {
		uint32_t image, tid;
		uint64_t context;
	} last_setting;
	bool has_searches; /* So far, in the order of the file; or plans that may amount to one. */
	struct values values;
};

static void find_effects(struct meaning *meaning, const char *function)
{
	for (const struct api_effect *effect = api_effects; effect < api_effects + api_effect_count;
	     effect++) {
		if (strcmp(effect->function, function) != 0)
			continue;
		if (!meaning->effect_count++)
			meaning->effects = effect;
		meaning->releases |=
			effect->action == ACTION_RELEASE || effect->action == ACTION_UNMAP;
		meaning->acquires |= effect->action == ACTION_MAP ||
				     (effect->kinds && effect->action != ACTION_RELEASE);
		meaning->launches |= effect->action == ACTION_LAUNCH_GRAPH;
		meaning->needs_capture = effect->action == ACTION_RECORD_EVENT ||
					 effect->action == ACTION_WAIT_EVENT;
		meaning->needs_search = effect->action >= ACTION_READ;
		meaning->takes_effect_at_end =
			meaning->acquires || effect->action == ACTION_COMPLETE;
	}
}

/* The kind of thing that an argument of this type may be, or KINDS. */
static enum kind kind_of_type(const struct api_tables *api, const struct api_type *type)
{
	enum kind kind = 0;

	if (type->kind != API_HANDLE)
		return type->kind == API_ADDRESS && type->size == 8 ? KIND_DEVICE : KINDS;
	while (kind < KINDS && fnmatch(api_kinds[kind].handles, api_text(api, type->name), 0))
		kind++;
	return kind;
}

static void find_uses(struct meaning *meaning, const struct api_tables *api,
		      const struct api_function *function)
{
	for (uint32_t i = 0, count = 0; i < function->param_count && !meaning->releases; i++) {
		const struct api_member *param = &api->members[function->first_param + i];
		enum kind kind = kind_of_type(api, &api->types[param->type]);

		if (param->offset / 8 >= UINT8_MAX)
			continue;
		if (param->role == API_ROLE_LAUNCHED)
			meaning->launched_word = param->offset / 8 + 1;
		else if (param->role == API_ROLE_KERNEL_PARAMS)
			meaning->params_member = function->first_param + i;
		else if (kind != KINDS && count < MAX_USES)
			meaning->uses[count++] = (struct use){param->offset / 8 + 1, kind};
	}
	meaning->launches |= meaning->launched_word;
}

static struct estate *estate_of(struct ledger *ledger, uint32_t image)
{
	if (likely(ledger->last_estate && ledger->last_image == image))
		return ledger->last_estate;
	ledger->last_image = image;
	ledger->last_estate = map_get(&ledger->estates, image, 0);
	if (!ledger->last_estate) {
		ledger->last_estate = estate_create(ledger->since_ns);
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
	for (const struct use *use = meaning->uses; use < meaning->uses + MAX_USES && use->word;
	     use++)
		if (call->payload[use->word - 1])
			blocks_note_use(blocks, use->kind, call->payload[use->word - 1]);
	for (size_t i = 0; params && i < LEAST(params->size / 8U, MAX_PARAM_WORDS); i++) {
		uint64_t word = api_load(params->bytes + i * 8, 8);

		if (word >> 32 && word % ALIGNMENT == 0)
			blocks_note_use(blocks, KIND_DEVICE, word);
	}
}

/* A call may acquire an array of handles. */
static void apply_to_each(struct estate *estate, struct deed *deed, const struct value *values,
			  const char *result)
{
	if (!values || values->form != VALUE_LIST) {
		estate_apply(estate, deed, result);
		return;
	}
	for (const struct value *value = values->children; value; value = value->next) {
		deed->value = value->bits;
		estate_apply(estate, deed, result);
	}
}

static void replay_effects(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	const struct api_tables *api = ledger->api;
	const struct record *call = event->record;
	const struct meaning *meaning = &ledger->meanings[call->function];
	const struct api_function *function = &api->functions[call->function];
	const struct value *arguments = ledger->values.nodes;
	struct actor actor = {api_text(api, function->name),
			      stacks_find(ledger->stacks, record_stack(call))};
	bool failed = api_result_failed(function, call->result);
	bool succeeded = call->kind == RECORD_CALL && !failed;
	const char *result = NULL;
	struct deed deed;

	if (failed)
		result = api_constant_name(
			api, &api->types[api->libraries[function->library].result_type],
			(uint32_t)call->result);
	values_decode(&ledger->values, api, call);
	if (!(function->flags & API_DESCRIBES))
		descriptors_link(&estate->descriptors, api, &ledger->values);
	else if (succeeded)
		descriptors_learn(&estate->descriptors, api, arguments);
	for (size_t i = 0; i < meaning->effect_count; i++) {
		const struct api_effect *effect = &meaning->effects[i];

		if (effect->action >= ACTION_SEARCH) {
			struct access access = {effect, api,   arguments,
						event,	actor, estate_device(estate, call->tid)};

			if (succeeded)
				searches_apply(&estate->searches, &access);
			else if (function->library)
				searches_pass_over(&estate->searches, event);
			continue;
		}
		deed_read(&deed, effect, api, arguments, event);
		deed.actor = actor;
		if (call->kind == RECORD_CALL)
			apply_to_each(estate, &deed,
				      value_find(api, arguments, effect->operands[OPERAND_VALUE]),
				      failed && !result ? "" : result);
		else if (deed.action == ACTION_RELEASE)
			estate->suspect = deed;
	}
}

/* Calls are both sorted and replayed by this. */
static uint64_t takes_effect_at(const struct meaning *meaning, const struct event *call)
{
	return call->start_ns + (meaning->takes_effect_at_end ? call->duration_ns : 0);
}

static void replay_call(struct ledger *ledger, struct estate *estate, const struct event *event)
{
	const struct record *call = event->record;
	const struct meaning *meaning = &ledger->meanings[call->function];
	const struct capture *params =
		meaning->params_member
			? record_capture(ledger->api, call, meaning->params_member, 0)
			: NULL;
	bool searched = searches_any(&estate->searches);

	holdings_advance(&estate->holdings, takes_effect_at(meaning, event));
	if (!meaning->releases)
		note_progress(&estate->holdings, meaning, call);
	note_uses(&estate->of_driver, meaning, call, params);
	if (unlikely(searched) && meaning->launches && !call->result)
		searches_launch(&estate->searches, event, params);
	if (meaning->describes ||
	    (meaning->effect_count && (!meaning->needs_capture || estate->graphs.captures.count) &&
	     (!meaning->needs_search || searched || call->flags & RECORD_RESUMED)))
		replay_effects(ledger, estate, event);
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

static bool is_crash(const struct record *end)
{
	return end->function == ENDING_UNKNOWN ||
	       (end->function == ENDING_KILLED &&
		(end->result == SIGABRT || end->result == SIGSEGV || end->result == SIGBUS));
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
	estate->holdings.tid = record->tid;
	estate->holdings.thread_ends += record->kind == RECORD_THREAD_END;
	if (record->kind == RECORD_CALL) {
		replay_call(ledger, estate, event);
		return;
	}
	holdings_advance(&estate->holdings, event->start_ns);
	if (record->kind == RECORD_OPEN)
		replay_effects(ledger, estate, event);
	else if (record->kind == RECORD_SAMPLE)
		holdings_sample(&estate->holdings,
				record->result < 0 ? DEVICE_HOST : (uint16_t)record->result,
				(const void *)record->payload);
	else if (record->kind == RECORD_THREAD_END)
		contexts_forget_thread(&estate->contexts, record->tid);
	else if (record->kind == RECORD_PROCESS_END)
		estate_close(estate, is_crash(record));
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

	if (is_on_contents(meaning) && !meaning->needs_search)
		ledger->has_searches = true;
	if (meaning->describes || (ledger->has_searches && meaning->launches))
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
	const struct meaning *meaning = &ledger->meanings[event->record->function];

	/* A call with no effect only marks progress, so in a flood it need not wait its turn. */
	if (!has_effect(ledger, meaning, event) && merge_backlog(ledger->merge) > FLOOD)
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
	case RECORD_ACQUIRE:
	case RECORD_RELEASE:
	case RECORD_SAMPLE:
	case RECORD_THREAD_END:
	case RECORD_PROCESS_END:
		merge_add(ledger->merge, event, event->start_ns);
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
	const struct meaning *meaning = &ledger->meanings[event->record->function];

	if (is_on_contents(meaning) && ledger_heeds_call(ledger->api, event->record))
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
	ledger->meanings = memory_zeroed(api->function_count, sizeof(*ledger->meanings));
	for (uint32_t function = 0; function < api->function_count; function++) {
		find_effects(&ledger->meanings[function], api_function_name(api, function));
		find_uses(&ledger->meanings[function], api, &api->functions[function]);
		ledger->meanings[function].describes =
			api->functions[function].flags & API_DESCRIBES;
	}
	return ledger;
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
}

const struct holdings *ledger_holdings(struct ledger *ledger, uint32_t image)
{
	return &estate_of(ledger, image)->holdings;
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	merge_destroy(ledger->merge);
	map_free(&ledger->estates, estate_destroy);
	free(ledger->meanings);
	free(ledger);
}
