#include "model/incidents/watch.h"

#include <stdlib.h>

#include "base/globs.h"
#include "base/hash.h"

/* The first to claim a failure has it, so those whose causes reach furthest come first. */
static const struct watcher *const watchers[] = {
	&forks_watcher,	    &faults_watcher,	   &captures_watcher,	&launches_watcher,
	&shortages_watcher, &failed_calls_watcher, &autotuning_watcher,
};

/* A thread's latest failure that was claimed. */
struct last_failure {
	struct incident *incident;
	uint64_t start_ns;
	uint8_t depth;
	bool is_its_own; /* It is one of the incident's count, and no mere follower. */
};

/* Few are ever named, and that is slow, so the record is kept until then. */
struct definition {
	struct record *record;
	const struct kernel *kernel;
};

struct watch {
	void *states[ARRAY_SIZE(watchers)];
	const struct stack *latest_python;
	struct map last_failures; /* By thread. */
	struct map definitions;	  /* By handle. */
	struct map kernels; /* By the hashes of a symbol and a layout. The incidents own them. */
};

#define FOR_EACH_WATCHER(estate, function, ...)                                                    \
	for (size_t i = 0; (estate)->watch && i < ARRAY_SIZE(watchers); i++)                       \
		if (watchers[i]->function)                                                         \
	watchers[i]->function((estate)->watch->states[i], estate, ##__VA_ARGS__)

struct watch *watch_create(void)
{
	struct watch *watch = memory_zeroed(1, sizeof(*watch));

	for (size_t i = 0; i < ARRAY_SIZE(watchers); i++)
		watch->states[i] = memory_zeroed(1, MOST(watchers[i]->size, 1));
	return watch;
}

void *watch_state(struct estate *estate, const struct watcher *watcher)
{
	for (size_t i = 0; estate->watch && i < ARRAY_SIZE(watchers); i++)
		if (watchers[i] == watcher)
			return estate->watch->states[i];
	return NULL;
}

void watch_note_stack(struct watch *watch, const struct stack *stack)
{
	if (watch && stack && stack->has_python)
		watch->latest_python = stack;
}

void watch_prepare(struct estate *estate, struct seen_call *call)
{
	const struct record *record = call->event->record;
	const struct meaning *meaning = call->meaning;
	const struct stack *stack = call->at.actor.stack;

	watch_note_stack(estate->watch, stack);
	call->at.tid = record->tid;
	call->at.ns = call->event->start_ns;
	if (estate->watch && !(stack && stack->has_python))
		call->at.nearby = estate->watch->latest_python;
	if (record->kind == RECORD_CALL &&
	    api_result_failed(&call->api->functions[record->function], record->result))
		call->result =
			incidents_name_result(&estate->holdings.incidents, call->api, record);
	if (!meaning->job)
		return;
	call->stream = meaning_stream(meaning, call->api, record);
	call->capture = graphs_capture_origin(&estate->graphs, call->stream);
	call->launched = meaning->job_word ? record->payload[meaning->job_word - 1] : 0;
	if (meaning->params_member)
		call->params = record_capture(call->api, record, meaning->params_member, 0);
}

void watch_job(struct estate *estate, const struct seen_call *call)
{
	estate->holdings.incidents.launches += call->meaning->launches;
	FOR_EACH_WATCHER(estate, job, call);
}

void watch_deed(struct estate *estate, const struct deed *deed, const struct seen_call *call)
{
	FOR_EACH_WATCHER(estate, deed, deed, call);
}

void watch_amid_capture(struct estate *estate, const struct seen_call *call)
{
	FOR_EACH_WATCHER(estate, amid_capture, call);
}

bool seen_result_is(const struct seen_call *call, const char *globs)
{
	return call->result && globs_match(globs, call->result);
}

bool incident_tell_of(struct incident *incident, const struct seen_call *call)
{
	const struct record *record = call->event->record;

	if (incident->surfaced_in)
		return false;
	incident->at.nearby = call->at.nearby;
	text_free(&incident->log);
	for (const char *line = NULL; (line = record_log_line(call->api, record, line));)
		text_append(&incident->log, line, strlen(line) + 1);
	return true;
}

struct incident *incident_of_call(struct estate *estate, enum incident_kind kind,
				  const struct seen_call *call, uint64_t cause)
{
	const struct record *record = call->event->record;
	struct incident *incident =
		incidents_add(&estate->holdings.incidents, kind, &call->at, cause);

	if (incident->count > 1)
		return incident;
	incident->device = estate_device(estate, record->tid);
	incident->result = call->result;
	incident->injected = record->flags & RECORD_INJECTED;
	incident->nested = record->depth;
	incident_tell_of(incident, call);
	return incident;
}

/* Failures come by their ends, so one inside a library's call has come just before that call's. */
static struct incident *claim_as_outer(const struct last_failure *last,
				       const struct seen_call *call)
{
	struct incident *incident = last ? last->incident : NULL;

	if (!incident || last->depth <= call->event->record->depth || last->start_ns < call->at.ns)
		return NULL;
	if (incident->surfaced_in && call->at.ns > incident->surfaced_ns)
		return incident;
	if (last->is_its_own ||
	    (incident->at.tid == call->at.tid && incident->at.ns >= call->at.ns)) {
		incident->surfaced_in = call->at.actor.call;
		incident->surfaced_as = call->result;
		incident->surfaced_ns = call->at.ns;
	}
	return incident;
}

void watch_failure(struct estate *estate, const struct seen_call *call)
{
	struct watch *watch = estate->watch;
	struct incident *incident;

	if (!watch)
		return;
	incident = claim_as_outer(map_get(&watch->last_failures, call->at.tid, 0), call);
	/* An injected failure has no cause to find. */
	for (size_t i = 0; !incident && i < ARRAY_SIZE(watchers); i++)
		if (watchers[i]->claim && (watchers[i] == &failed_calls_watcher ||
					   !(call->event->record->flags & RECORD_INJECTED)))
			incident = watchers[i]->claim(watch->states[i], estate, call);
	if (incident && call->event->record->depth)
		*(struct last_failure *)map_get_or_add(&watch->last_failures, call->at.tid, 0,
						       sizeof(struct last_failure)) =
			(struct last_failure){incident, call->at.ns, call->event->record->depth,
					      incident->nested && incident->at.actor.stack ==
									  call->at.actor.stack};
	else if (!call->event->record->depth)
		free(map_remove(&watch->last_failures, call->at.tid, 0));
	FOR_EACH_WATCHER(estate, failure, call, incident);
}

void watch_define_kernel(struct watch *watch, const struct record *record)
{
	struct definition *definition;

	if (!watch)
		return;
	definition =
		map_get_or_add(&watch->definitions, record->payload[0], 0, sizeof(*definition));
	if (definition->record && definition->record->words == record->words &&
	    !memcmp(definition->record->payload, record->payload, record->words * 8UL))
		return;
	free(definition->record);
	*definition = (struct definition){memory_copy(record, record_size(record)), NULL};
}

/* Code that is loaded again and again has a new handle each time, and the same kernels. */
static const struct kernel *kernel_of(struct estate *estate, const struct record_kernel *defined)
{
	const char *symbol = record_kernel_symbol(defined);
	const char *layout = (const char *)defined + sizeof(defined->handle);
	uint64_t name = hash_string(0, symbol), shape = hash_bytes(0, layout, symbol - layout);
	struct kernel *kernel = map_get(&estate->watch->kernels, name, shape);

	if (!kernel) {
		kernel = *list_push(&estate->holdings.incidents.kernels) =
			kernel_create(symbol, strlen(symbol), defined);
		map_put(&estate->watch->kernels, name, shape, kernel);
	}
	return kernel;
}

const struct kernel *watch_kernel(struct estate *estate, uint64_t handle)
{
	struct definition *definition = map_get(&estate->watch->definitions, handle, 0);

	if (definition && !definition->kernel)
		definition->kernel = kernel_of(estate, (const void *)definition->record->payload);
	return definition ? definition->kernel : NULL;
}

static void free_definition(void *definition)
{
	free(((struct definition *)definition)->record);
	free(definition);
}

void watch_close(struct estate *estate)
{
	struct watch *watch = estate->watch;

	if (!watch)
		return;
	FOR_EACH_WATCHER(estate, close);
	for (size_t i = 0; i < ARRAY_SIZE(watchers); i++)
		free(watch->states[i]);
	map_free(&watch->last_failures, free);
	map_free(&watch->definitions, free_definition);
	map_free(&watch->kernels, NULL);
	free(watch);
	estate->watch = NULL;
}
