/* Takes the failures that no other watcher has claimed. */
#include <stdlib.h>

#include "base/globs.h"
#include "base/hash.h"
#include "model/incidents/shortages.h"

/* Questions whose answer may be an error, and what runs while a process ends. */
static const struct {
	const char *functions, *results;
} expected[] = {
	{"*\0", "*_DEINITIALIZED\0cudaErrorCudartUnloading\0*_NOT_READY\0"},
	{"*PointerGetAttribute*\0cuMemGetAddressRange*\0cuMemRetainAllocationHandle\0"
	 "*HostGetDevicePointer*\0*HostGetFlags\0cuMemRangeGetAttribute*\0",
	 "*_INVALID_VALUE\0*InvalidValue\0*_NOT_FOUND\0"},
	{"cu*GetParamInfo\0cuGetExportTable\0*GetDriverEntryPoint*\0"
	 "cuGetProcAddress*\0cuDeviceGetTexture1DLinearMaxWidth\0",
	 "*\0"},
	{"cuCtxGet*\0cuCtxPopCurrent*\0", "*_INVALID_CONTEXT\0*_NOT_INITIALIZED\0"},
	{"*EnablePeerAccess\0", "*_ALREADY_ENABLED\0*AlreadyEnabled\0"},
	{"*GraphExecUpdate*\0", "*_UPDATE_FAILURE\0*UpdateFailure\0"},
	{"cudnnBackendFinalize\0cudnnBackendGetAttribute\0cudnnGet*\0cublasLtMatmulAlgo*\0",
	 "*_NOT_SUPPORTED*\0"},
};

/* After one of these has failed, so must every other call. */
#define STARTS "cuInit\0"
#define NOT_STARTED                                                                                \
	"*_NOT_INITIALIZED\0*InitializationError\0*NoDevice\0*_NO_DEVICE\0*InsufficientDriver\0"

struct state {
	struct incident *failed_start;
	struct incident *failed_input; /* To a linker, which then cannot complete. */
	int32_t init_result;	       /* Of the latest cuInit that failed. */
	struct map left_empty;	       /* By thread and sort: the latest incident that gave none. */
};

static bool is_expected(const struct seen_call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		if (globs_match(expected[i].functions, call->at.actor.call) &&
		    seen_result_is(call, expected[i].results))
			return true;
	return false;
}

/* The same for types that can stand in for one another; 0 for no handle or address. */
static uint64_t sort_of(const struct api_tables *api, const struct api_type *type)
{
	if (type->kind == API_HANDLE)
		return hash_string(0, api_text(api, type->name));
	if (type->kind == API_KERNEL || (type->kind == API_ADDRESS && type->size == 8))
		return type->kind;
	return 0;
}

/* A stream may be 0, and so may what has a role of its own, such as a launch's `extra`. */
static struct incident *cause_of_null(const struct state *state, const struct seen_call *call)
{
	for (const struct value *value = seen_arguments(call)->children; value;
	     value = value->next) {
		struct incident *cause;

		if (value->form != VALUE_SCALAR || value->bits || value_is_output(value) ||
		    value->member->role == API_ROLE_KERNEL_EXTRA ||
		    api_constant_name(call->api, value->type, 0))
			continue;
		cause = map_get(&state->left_empty, call->at.tid, sort_of(call->api, value->type));
		if (cause && cause->at.actor.stack != call->at.actor.stack)
			return cause;
	}
	return NULL;
}

/* Of the first handle or address that its function gives; or 0. */
static uint64_t sort_given(const struct seen_call *call)
{
	const struct api_tables *api = call->api;
	const struct api_function *function = &api->functions[call->event->record->function];
	uint64_t sort = 0;

	for (uint32_t i = 0; !sort && i < function->param_count; i++) {
		const struct api_member *param = &api->members[function->first_param + i];
		const struct api_type *type = &api->types[param->type];

		if (param->direction == API_OUT && type->kind == API_POINTER)
			sort = sort_of(api, &api->types[type->target]);
	}
	return sort;
}

/* The runtime gives every later call the result of its cuInit, under the same number. */
static bool follows_start(const struct state *state, const struct seen_call *call)
{
	const struct record *record = call->event->record;

	return state->failed_start &&
	       (seen_result_is(call, NOT_STARTED) ||
		(record->result == state->init_result &&
		 api_is_of_runtime(call->api, &call->api->functions[record->function])));
}

static struct incident *claim(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct incident *incident;
	bool injected = call->event->record->flags & RECORD_INJECTED;

	/* What fails inside a library is its own business, unless the library's call fails too. */
	if (!injected && (call->is_explained || call->event->record->depth || is_expected(call)))
		return NULL;
	if (!injected && follows_start(state, call))
		return incident_follower(state->failed_start);
	if (!injected && state->failed_input && strstr(call->at.actor.call, "LinkComplete"))
		return incident_follower(state->failed_input);
	incident = !injected && state->left_empty.count ? cause_of_null(state, call) : NULL;
	if (incident)
		return incident_follower(incident);
	incident = incident_of_call(
		estate, INCIDENT_FAILED_CALL, call,
		hash_word(hash_word(0, injected), (uint32_t)call->event->record->result));
	incident->was_retried = false;
	if (globs_match(STARTS, call->at.actor.call) || seen_result_is(call, NOT_STARTED))
		state->failed_start = incident;
	if (globs_match(STARTS, call->at.actor.call))
		state->init_result = call->event->record->result;
	state->failed_input = strstr(call->at.actor.call, "LinkAdd") ? incident : NULL;
	return incident;
}

static void note_failure(void *context, struct estate *estate, const struct seen_call *call,
			 const struct incident *incident)
{
	struct state *state = context;
	uint64_t sort = incident ? sort_given(call) : 0;

	(void)estate;
	if (sort)
		map_put(&state->left_empty, call->at.tid, sort, (void *)incident);
}

static bool is_retry(const struct incident *cause, const struct deed *deed)
{
	if (cause->kind == INCIDENT_OUT_OF_MEMORY && deed->bytes &&
	    deed->bytes == ((const struct shortage *)cause->detail)->asked)
		return true;
	return cause->at.actor.call == deed->actor.call &&
	       cause->at.actor.stack == deed->actor.stack;
}

/* What the thread has acquired since is not for want of that. */
static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	uint64_t sort = state->left_empty.count ? sort_given(call) : 0;
	struct incident *cause = sort ? map_get(&state->left_empty, deed->tid, sort) : NULL;

	(void)estate;
	if (cause && cause->at.actor.call == call->at.actor.call)
		cause->was_retried = true;
	if (cause && is_retry(cause, deed))
		map_remove(&state->left_empty, deed->tid, sort);
	if (deed->action == ACTION_RETAIN_PRIMARY || deed->action == ACTION_CREATE_CONTEXT)
		state->failed_start = NULL;
}

static void close_state(void *context, struct estate *estate)
{
	(void)estate;
	map_free(&((struct state *)context)->left_empty, NULL);
}

const struct watcher failed_calls_watcher = {
	sizeof(struct state),	 .deed = note_deed,    .claim = claim,
	.failure = note_failure, .close = close_state,
};
