#include "cli/failures.h"

#include <stdlib.h>

#include "api/generated/functions.h"
#include "base/hash.h"
#include "cli/cli.h"
#include "cli/listeners.h"
#include "format/merge.h"
#include "views/failure.h"

/* So many at once, and from then on one for each gap. */
#define BURST 20
#define GAP SECOND
/* The same failure, at the same site in the same process, is told once in this time, or for a new
 * listener. */
#define REPEAT_GAP (60 * SECOND)

/* What came just before a failure: lines of logs, and refusals. */
#define RECENT 256

struct failures {
	const struct stacks *stacks;
	struct hook *hook; /* Or NULL. */
	struct listeners listeners;
	uint32_t launch_class;
	int64_t began_ns;
	bool gives_handle[API_FUNCTION_COUNT]; /* Its success tells where a kernel came from. */

	/* Events wait here, by their end, until their frames have names and their code is read. */
	struct merge *merge;
	struct model *model; /* Of those few events alone, to decode them. */
	struct event recent[RECENT];
	uint64_t recent_count;

	uint64_t paid_ns; /* When the failures so far will have been paid for. */
	struct map told;  /* When each was, plus one, in the place of a pointer. */
	uint64_t skipped, all_skipped;
};

static void remember(void *context, const struct event *event, const struct process *process)
{
	struct failures *failures = context;
	struct event *slot = &failures->recent[failures->recent_count % RECENT];

	(void)process;
	if (event->record->kind != RECORD_LOG && event->record->kind != RECORD_REFUSAL)
		return;
	free((void *)slot->record);
	*slot = *event;
	slot->record = memory_copy(event->record, record_size(event->record));
	failures->recent_count++;
}

/* Adds the lines that were logged during the call. Returns its refusal, or NULL. */
static const struct record_refusal *recall(const struct failures *failures,
					   struct failure_story *story)
{
	const struct event *call = story->call->event;
	const struct record_refusal *refusal = NULL;

	for (uint64_t i = failures->recent_count - LEAST(failures->recent_count, RECENT);
	     i < failures->recent_count; i++) {
		const struct event *event = &failures->recent[i % RECENT];

		if (event->start_ns < call->start_ns || event->image != call->image ||
		    event->record->tid != call->record->tid)
			continue;
		if (event->record->kind == RECORD_LOG)
			*list_push(&story->log) = event->record;
		else if (event->record->function == call->record->function)
			refusal = (const void *)event->record->payload;
	}
	return refusal;
}

/* By the recording's clock, so that the recorder's own delays count for nothing. */
static bool may_tell(struct failures *failures, const struct call *call, uint64_t subject)
{
	const struct record *record = call->event->record;
	uint64_t now = call->event->start_ns + call->event->duration_ns;
	uint64_t site =
		hash_word(hash_word(record_stack(record), (uint64_t)call->event->image << 32 |
								  failures->listeners.joined),
			  (uint64_t)record->function << 32 | (uint32_t)record->result);
	uint64_t last = (uintptr_t)map_get(&failures->told, site, subject);

	if ((last && now < last + REPEAT_GAP) || failures->paid_ns > now + (BURST - 1) * GAP)
		return false;
	failures->paid_ns = MOST(failures->paid_ns, now) + GAP;
	map_put(&failures->told, site, subject, (void *)(uintptr_t)(now + 1));
	return true;
}

static void tell(struct failures *failures, struct failure_story *story)
{
	struct text json = {0};

	story->stack = stacks_find(failures->stacks, record_stack(story->call->event->record));
	story->began_ns = failures->began_ns;
	story->skipped = failures->skipped;
	failures->skipped = 0;
	failure_json(&json, &api_builtin, story);
	listeners_send(&failures->listeners, &json);
	if (failures->hook)
		hook_run(failures->hook, &json);
	text_free(&json);
}

static void take_failure(void *context, const struct call *call)
{
	struct failures *failures = context;
	struct failure_story story = {.call = call};
	const struct value *params = value_find_params(call->arguments);
	uint64_t subject = params && params->kernel ? hash_string(0, params->kernel->symbol) : 0;
	const struct record_refusal *refusal;

	if (!call_failed(call))
		return;
	refusal = recall(failures, &story);
	if (call->function->classes & failures->launch_class) {
		story.action = "launch";
	} else if (refusal) {
		story.action = call->function->library ? "compile" : "load";
		story.over_limit = layouts_of_refused(&failures->model->layouts, refusal->code);
		subject = refusal->code;
	}
	if (story.action && may_tell(failures, call, subject)) {
		tell(failures, &story);
	} else if (story.action) {
		failures->skipped++;
		failures->all_skipped++;
	}
	free(story.log.items);
}

static bool takes_code_owner(const struct api_function *function)
{
	for (uint32_t i = 0; i < function->param_count; i++)
		if (api_builtin.members[function->first_param + i].role == API_ROLE_CODE_OWNER)
			return true;
	return false;
}

struct failures *failures_create(const struct hook_options *options, const struct stacks *stacks)
{
	struct failures *failures = memory_zeroed(1, sizeof(*failures));

	failures->stacks = stacks;
	failures->hook = options->command ? hook_create(options) : NULL;
	failures->listeners.socket = -1;
	for (uint32_t i = 0; i < api_builtin.class_count; i++)
		if (!strcmp(api_text(&api_builtin, api_builtin.classes[i].name), "launch"))
			failures->launch_class = 1U << i;
	for (uint32_t i = 0; i < API_FUNCTION_COUNT; i++)
		failures->gives_handle[i] = takes_code_owner(&api_builtin.functions[i]);
	failures->model =
		model_create(&api_builtin, (struct observer){failures, take_failure, remember});
	failures->merge = merge_create(model_sink(failures->model));
	merge_wait_for(failures->merge, MARK_PLACES_PENDING | MARK_LAYOUTS_PENDING);
	return failures;
}

void failures_listen(struct failures *failures, const char *folder, int64_t began_ns)
{
	failures->began_ns = began_ns;
	listeners_open(&failures->listeners, folder);
}

static bool is_watched_call(const struct failures *failures, const struct record *record)
{
	const struct api_function *function = &api_builtin.functions[record->function];

	return !(record->flags & RECORD_OWN) &&
	       (!record->result || function->classes & failures->launch_class ||
		function->hook == API_HOOK_CODE);
}

/* One who has only just connected must not miss a failure. `looked` saves asking again. */
static bool anyone_cares(struct failures *failures, bool *looked)
{
	if (!*looked)
		listeners_accept(&failures->listeners);
	*looked = true;
	return failures->hook || failures->listeners.list.count;
}

static NEVER_INLINE void take_one(struct failures *failures, const struct event *event,
				  bool *looked)
{
	switch (event->record->kind) {
	case RECORD_MARK:
	case RECORD_LAYOUT:
		event_send(merge_sink(failures->merge), event);
		return;
	case RECORD_CALL:
		if (!is_watched_call(failures, event->record) || !anyone_cares(failures, looked))
			return;
		break;
	case RECORD_LOG:
	case RECORD_REFUSAL:
		if (!anyone_cares(failures, looked))
			return;
		break;
	case RECORD_KERNEL:
	case RECORD_LOADED:
	case RECORD_PROCESS:
	case RECORD_PROCESS_END:
		break;
	default:
		return;
	}
	merge_add(failures->merge, event, event->start_ns + event->duration_ns);
}

void failures_take(struct failures *failures, const struct event *events, size_t count)
{
	bool looked = false;

	for (size_t i = 0; i < count; i++)
		if (unlikely(events[i].record->kind != RECORD_CALL || events[i].record->result ||
			     failures->gives_handle[events[i].record->function]))
			take_one(failures, &events[i], &looked);
}

void failures_tend(struct failures *failures)
{
	listeners_tend(&failures->listeners, !merge_backlog(failures->merge));
}

void failures_finish(struct failures *failures)
{
	merge_finish(failures->merge);
	listeners_close(&failures->listeners);
}

void failures_wait(struct failures *failures)
{
	if (!failures->hook)
		return;
	hook_finish(failures->hook);
	if (failures->all_skipped)
		complain(
			"--on-failure was not run for %lu more, which were repeats or came too fast",
			failures->all_skipped);
}

void failures_destroy(struct failures *failures)
{
	if (!failures)
		return;
	listeners_close(&failures->listeners);
	hook_destroy(failures->hook);
	merge_destroy(failures->merge);
	model_destroy(failures->model);
	for (size_t i = 0; i < RECENT; i++)
		free((void *)failures->recent[i].record);
	map_free(&failures->told, NULL);
	free(failures);
}
