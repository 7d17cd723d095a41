/* Follows the work that a process gives its devices, for faults and for stale pointers. */
#include "model/incidents/stale.h"
#include "model/incidents/suspects.h"
#include "model/incidents/watch.h"

/* From cuda.h. */
#define STREAM_NON_BLOCKING 1

/* These are sticky: every later call on the context gives them too. */
static const struct {
	const char *results;
	enum fault_kind kind;
} faults[] = {
	{"*_ILLEGAL_ADDRESS\0*IllegalAddress\0*_INVALID_ADDRESS_SPACE\0*InvalidAddressSpace\0",
	 FAULT_ADDRESS},
	{"*_MISALIGNED_ADDRESS\0*MisalignedAddress\0", FAULT_MISALIGNED},
	{"CUDA_ERROR_ASSERT\0cudaErrorAssert\0", FAULT_ASSERT},
	{"CUDA_ERROR_LAUNCH_FAILED\0cudaErrorLaunchFailure\0*_TENSOR_MEMORY_LEAK\0"
	 "*TensorMemoryLeak\0",
	 FAULT_TRAP},
	{"*_ILLEGAL_INSTRUCTION\0*IllegalInstruction\0*_INVALID_PC\0*InvalidPc\0",
	 FAULT_INSTRUCTION},
	{"*_HARDWARE_STACK_ERROR\0*HardwareStackError\0", FAULT_STACK},
	{"*_LAUNCH_TIMEOUT\0*LaunchTimeout\0", FAULT_TIMEOUT},
	{"*_UNCORRECTABLE\0*Uncorrectable\0*_CONTAINED\0*Contained\0", FAULT_HARDWARE},
};

struct state {
	struct stale_finder finder;
	struct progress progress;
	struct recent recent;
	struct incident *fault; /* Until a context has ended and a launch has succeeded. */
	bool may_be_cured;	/* A context has ended since. */
	uint64_t reported_ns;	/* When the call that first told of it returned. */
};

static struct stream_point end_of(const struct estate *estate, const struct seen_call *call)
{
	return (struct stream_point){contexts_current(&estate->contexts, call->at.tid),
				     call->stream, call->at.ns + call->event->duration_ns};
}

static bool was_awaited(const struct seen_call *call)
{
	return call->event->record->flags & RECORD_AWAITED;
}

static struct recent_launch *add_launch(struct state *state, struct estate *estate,
					const struct seen_call *call)
{
	struct recent_launch *launch =
		recent_add(&state->recent, call, contexts_current(&estate->contexts, call->at.tid));

	launch->stale = stale_check_job(&state->finder, estate, call);
	return launch;
}

static void note_job(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct stream_point start;

	if (likely(call->meaning->launches && !call->capture)) {
		struct recent_launch *launch = add_launch(state, estate, call);

		launch->has_finished = was_awaited(call);
		if (state->may_be_cured)
			state->fault = NULL;
		/* It began before the fault was reported, but was replayed after that. */
		if (unlikely(state->fault) && call->at.ns < state->reported_ns)
			suspects_add(state->fault, estate, &state->recent, &state->finder.regions,
				     state->recent.count - 1);
		if (likely(!was_awaited(call)))
			return;
	} else {
		stale_check_job(&state->finder, estate, call);
		/* Of the copies with no stream, only one to the host is sure to have waited. */
		if (call->meaning->stream_word || !strstr(call->at.actor.call, "DtoH"))
			return;
	}
	start = end_of(estate, call);
	start.ns = call->at.ns;
	progress_finish(&state->progress, start);
}

static bool is_blocking(const struct seen_call *call)
{
	const struct value *arguments = seen_arguments(call);

	return !((value_number(call->api, arguments, "Flags") |
		  value_number(call->api, arguments, "flags")) &
		 STREAM_NON_BLOCKING);
}

static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	uint64_t current = contexts_current(&estate->contexts, deed->tid);

	if (deed->action == ACTION_AWAIT_CONTEXT)
		current = value_number(call->api, seen_arguments(call), "ctx") ?: current;
	if (deed->kind == KIND_STREAM && deed->action == ACTION_RELEASE)
		recent_end_stream(&state->recent, &state->progress, deed->value);
	if (deed->kind == KIND_STREAM && deed->action == ACTION_ACQUIRE)
		progress_add_stream(&state->progress, deed->value, is_blocking(call));
	if (!deed->stream || !graphs_capture_origin(&estate->graphs, deed->stream))
		progress_apply(&state->progress, deed, current);
	if (estate->ended_context) {
		progress_finish_context(&state->progress, estate->ended_context, deed->end_ns);
		state->may_be_cured = true;
	}
	stale_apply(&state->finder, estate, deed, call);
}

static struct incident *add_fault(struct state *state, struct estate *estate,
				  const struct seen_call *call, enum fault_kind kind)
{
	struct incident *incident = incident_of_call(estate, INCIDENT_FAULT, call, kind);
	struct recent *recent = &state->recent;
	struct fault *fault;

	state->fault = incident;
	state->may_be_cured = false;
	if (incident->detail)
		return incident;
	fault = incident_add_detail(incident, sizeof(*fault), suspects_free);
	fault->kind = kind;
	fault->has_earlier =
		recent->forgotten.ns && !progress_has_finished(&state->progress, recent->forgotten);
	state->reported_ns = end_of(estate, call).ns;
	recent_settle(recent, &state->progress);
	suspects_add(incident, estate, recent, &state->finder.regions, recent_first(recent));
	return incident;
}

/* With --sync a launch gives its own fault; or that of another thread's, which ran beside it. */
static void add_if_awaited(struct state *state, struct estate *estate, const struct seen_call *call)
{
	if (!was_awaited(call) || call->at.ns > state->reported_ns)
		return;
	((struct fault *)state->fault->detail)->was_awaited = true;
	add_launch(state, estate, call);
	suspects_add(state->fault, estate, &state->recent, &state->finder.regions,
		     state->recent.count - 1);
}

static struct incident *claim(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	const struct record *record = call->event->record;
	struct incident *incident;
	size_t row = 0;

	while (row < ARRAY_SIZE(faults) && !seen_result_is(call, faults[row].results))
		row++;
	if (state->may_be_cured && was_awaited(call))
		state->fault = NULL;
	if (row < ARRAY_SIZE(faults)) {
		incident = state->fault ? incident_follower(state->fault)
					: add_fault(state, estate, call, faults[row].kind);
		add_if_awaited(state, estate, call);
		return incident;
	}
	/* A library has results of its own, and gives whichever fits the step that failed. */
	if (state->fault && !state->may_be_cured && call->api->functions[record->function].library)
		return incident_follower(state->fault);
	if (call->meaning->job == JOB_COPY && seen_result_is(call, "*_INVALID_VALUE\0"))
		return stale_check_job(&state->finder, estate, call);
	return NULL;
}

struct regions *faults_regions(struct estate *estate)
{
	return &((struct state *)watch_state(estate, &faults_watcher))->finder.regions;
}

static void close_state(void *context, struct estate *estate)
{
	struct state *state = context;

	(void)estate;
	stale_free(&state->finder);
	progress_free(&state->progress);
	recent_free(&state->recent);
}

const struct watcher faults_watcher = {
	sizeof(struct state), .job = note_job,	    .deed = note_deed,
	.claim = claim,	      .close = close_state,
};
