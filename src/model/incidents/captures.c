/* Follows each stream capture from its beginning: what broke it, or else what it missed. */
#include "model/incidents/captures.h"

#include <stdlib.h>

#include "base/globs.h"
#include "base/hash.h"
#include "model/limits.h"

#define REFUSED "*_STREAM_CAPTURE_*\0*StreamCapture*\0*_CAPTURED_EVENT\0*CapturedEvent\0"
#define INVALIDATED "*_INVALIDATED\0*Invalidated\0"
#define NOT_CAPTURING "*_ILLEGAL_STATE\0*IllegalState\0"
#define BEGINS "*StreamBeginCapture*\0"
#define ENDS "*StreamEndCapture*\0"
/* Where these are refused, the capture goes on. */
#define QUESTIONS "*StreamIsCapturing*\0*StreamGetCaptureInfo*\0*EventElapsedTime*\0"
/* A query is only timed once it has returned, and its thread may have had to wait for that. */
#define LONGEST_QUERY SECOND

struct open_capture {
	uint64_t origin;
	struct occasion began;
	enum capture_mode mode;
	int device;
	uint64_t jobs;
	struct branches branches;
	struct stray_watch strays;
	struct incident *broken_by;
	/* What has broken it if anything has: a refused launch, or what broke another capture. */
	struct incident *suspect;
};

/* A call that found the capture invalidated, where no call had yet been seen to do that. */
struct early_news {
	struct incident *incident;
	struct open_capture capture; /* Owns nothing. */
	uint32_t tid;
	uint64_t end_ns, followers;
};

struct state {
	LIST(struct open_capture *) open;
	struct early_news early;
	struct incident *nothing_to_end; /* Why, since the last capture began. */
};

static struct open_capture *capture_of(const struct state *state, uint64_t origin)
{
	for (size_t i = 0; origin && i < state->open.count; i++)
		if (state->open.items[i]->origin == origin)
			return state->open.items[i];
	return NULL;
}

static void drop(struct state *state, struct open_capture *capture)
{
	for (size_t i = 0; i < state->open.count; i++) {
		if (state->open.items[i] == capture) {
			list_remove(&state->open, i);
			branches_free(&capture->branches);
			free(capture);
			return;
		}
	}
}

static bool is_default_stream(uint64_t stream, uint32_t tid)
{
	return !stream || stream == ~(uint64_t)tid;
}

static void note_captured(struct open_capture *capture, const struct seen_call *call)
{
	capture->jobs++;
	branches_add_job(&capture->branches, call->stream,
			 &(struct submission){call->at,
					      call->meaning->job == JOB_KERNEL ? call->launched : 0,
					      NULL});
}

static void note_job(void *context, struct estate *estate, const struct seen_call *call)
{
	const struct state *state = context;

	for (size_t i = 0; unlikely(i < state->open.count); i++) {
		struct open_capture *capture = state->open.items[i];

		if (call->capture == capture->origin)
			note_captured(capture, call);
		if (call->at.tid != capture->began.tid)
			continue;
		if (call->capture)
			strays_note_captured(&capture->strays, call);
		else if (is_default_stream(call->stream, call->at.tid) &&
			 estate_device(estate, call->at.tid) == capture->device)
			strays_add(&capture->strays, estate, call);
	}
}

static void note_call(void *context, struct estate *estate, const struct seen_call *call)
{
	const struct state *state = context;

	(void)estate;
	for (size_t i = 0; i < state->open.count; i++)
		if (call->at.tid == state->open.items[i]->began.tid)
			strays_note_call(&state->open.items[i]->strays, call);
}

static void begin(struct state *state, struct estate *estate, uint64_t origin,
		  const struct seen_call *call)
{
	struct open_capture *capture = memory_zeroed(1, sizeof(*capture));

	if (state->open.count == MAX_OPEN_CAPTURES)
		drop(state, *state->open.items);
	drop(state, capture_of(state, origin));
	capture->origin = origin;
	capture->began = call->at;
	capture->mode = value_number(call->api, seen_arguments(call), "mode");
	capture->device = estate_device(estate, call->at.tid);
	capture->strays.began_ns = capture->strays.mode_changed_ns = call->at.ns;
	*list_push(&state->open) = capture;
	state->nothing_to_end = NULL;
}

static void add_missed(struct estate *estate, const struct open_capture *capture)
{
	const struct strays *strays = &capture->strays.strays;
	struct incomplete_capture *detail;
	struct incident *incident;
	uint64_t sites = 0;

	for (uint32_t i = 0; i < strays->count; i++) {
		const struct stack *stack = strays->sites[i].first.at.actor.stack;

		sites = hash_word(sites, stack ? stack->shape : 0);
	}
	incident = incidents_add(&estate->holdings.incidents, INCIDENT_CAPTURE_MISSED,
				 &strays->sites->first.at, sites);
	if (incident->count > 1)
		return;
	incident->device = capture->device;
	detail = incident_add_detail(incident, sizeof(*detail), NULL);
	*detail = (struct incomplete_capture){capture->began, capture->jobs, *strays};
	for (uint32_t i = 0; i < strays->count; i++)
		detail->strays.sites[i].first.kernel =
			watch_kernel(estate, strays->sites[i].first.launched);
}

static void note_acquisition(const struct state *state, const struct deed *deed)
{
	for (size_t i = 0; i < state->open.count; i++)
		if (deed->tid == state->open.items[i]->began.tid)
			strays_note_acquisition(&state->open.items[i]->strays, deed);
}

static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	struct open_capture *capture;

	if (deed->action == ACTION_BEGIN_CAPTURE)
		begin(state, estate, deed->stream, call);
	if (likely(!state->open.count))
		return;
	capture = capture_of(state, graphs_capture_origin(&estate->graphs, deed->stream));
	if (deed->action == ACTION_END_CAPTURE) {
		capture = capture_of(state, deed->stream);
		if (capture && capture->strays.strays.count)
			add_missed(estate, capture);
		drop(state, capture);
	} else if (deed->action == ACTION_RELEASE && deed->kind == KIND_STREAM) {
		drop(state, capture_of(state, deed->value));
	} else if (!capture) {
		if (deed->action == ACTION_ACQUIRE)
			note_acquisition(state, deed);
	} else if (deed->action == ACTION_RECORD_EVENT) {
		branches_record(&capture->branches, deed->stream, deed->value);
	} else if (deed->action == ACTION_WAIT_EVENT) {
		branches_wait(&capture->branches, deed->stream, deed->value);
	} else if (deed->action == ACTION_ACQUIRE || deed->action == ACTION_RELEASE) {
		branches_add_job(&capture->branches, deed->stream,
				 &(struct submission){.at = call->at});
	}
}

static bool is_handle(const struct seen_call *call, const struct value *value, const char *name)
{
	return value->form == VALUE_SCALAR && value->type->kind == API_HANDLE &&
	       !strcmp(api_text(call->api, value->type->name), name);
}

/* The one that a stream or an event among its arguments is in; or NULL. */
static struct open_capture *capture_handed(const struct state *state, const struct estate *estate,
					   const struct seen_call *call)
{
	struct open_capture *found = capture_of(state, call->capture);

	for (const struct value *value = seen_arguments(call)->children; value && !found;
	     value = value->next) {
		uint64_t stream = stream_identity(call->api, call->event->record, value->bits);

		if (is_handle(call, value, "event"))
			found = capture_of(state,
					   graphs_event_origin(&estate->graphs, value->bits));
		if (!is_handle(call, value, "stream"))
			continue;
		/* The estate is already done with a capture whose end has failed. */
		found = capture_of(state, stream)
				?: capture_of(state,
					      graphs_capture_origin(&estate->graphs, stream));
	}
	return found;
}

/* How likely it is to be what a call that was handed nothing of any capture's has run into. */
static int exposure(const struct open_capture *capture, const struct seen_call *call)
{
	if (capture->began.tid == call->at.tid)
		return capture->mode == CAPTURE_RELAXED ? 2 : 4;
	return capture->mode == CAPTURE_GLOBAL ? 3 : 1;
}

static struct open_capture *capture_exposed(const struct state *state, const struct seen_call *call)
{
	struct open_capture *found = NULL;

	for (size_t i = 0; i < state->open.count; i++)
		if (!found || exposure(state->open.items[i], call) > exposure(found, call))
			found = state->open.items[i];
	return found;
}

static struct incident *add_broken(struct estate *estate, struct open_capture *capture,
				   const struct seen_call *call, enum intrusion intrusion)
{
	const struct submission *unjoined = NULL;
	struct broken_capture *detail;
	struct incident *incident;

	if (seen_result_is(call, "*_UNJOINED\0*Unjoined\0"))
		unjoined = branches_unjoined(&capture->branches, capture->origin);
	incident = incident_of_call(estate, INCIDENT_CAPTURE_BROKEN, call,
				    hash_word(hash_string(intrusion, call->result),
					      unjoined && unjoined->at.actor.stack
						      ? unjoined->at.actor.stack->shape
						      : 0));
	if (incident->count > 1)
		return incident;
	detail = incident_add_detail(incident, sizeof(*detail), NULL);
	*detail = (struct broken_capture){capture->began, capture->mode, intrusion,
					  .jobs = capture->jobs};
	if (unjoined)
		detail->unjoined = (struct submission){unjoined->at, unjoined->launched,
						       watch_kernel(estate, unjoined->launched)};
	return incident;
}

static struct incident *claim_invalidated(struct state *state, struct estate *estate,
					  struct open_capture *capture,
					  const struct seen_call *call)
{
	if (!capture->broken_by)
		capture->broken_by = capture->suspect;
	if (capture->broken_by) {
		state->early.followers += capture->broken_by == state->early.incident;
		return incident_follower(capture->broken_by);
	}
	capture->broken_by = add_broken(estate, capture, call, INTRUSION_INSIDE);
	state->early = (struct early_news){capture->broken_by, *capture, call->at.tid,
					   call->at.ns + call->event->duration_ns, 0};
	state->early.capture.branches = (struct branches){0};
	return capture->broken_by;
}

static enum intrusion intrusion_of(const struct open_capture *capture, bool was_handed,
				   const struct seen_call *call)
{
	if (was_handed)
		return INTRUSION_INSIDE;
	return capture->began.tid == call->at.tid ? INTRUSION_SAME_THREAD : INTRUSION_OTHER_THREAD;
}

/* The driver invalidates a capture well before the guilty call returns, on its other thread. */
static bool is_late_cause(const struct early_news *early, const struct seen_call *call)
{
	uint64_t doubt_ns = call->event->record->flags & RECORD_UNTIMED ? LONGEST_QUERY : 0;

	return early->incident && call->at.tid != early->tid &&
	       call->at.ns < early->end_ns + doubt_ns && !seen_result_is(call, INVALIDATED);
}

static struct incident *claim_late_cause(struct state *state, struct estate *estate,
					 const struct seen_call *call)
{
	struct early_news *early = &state->early;
	struct open_capture *capture = capture_of(state, early->capture.origin);
	bool was_handed = capture && capture == capture_handed(state, estate, call);
	struct incident *incident = add_broken(estate, was_handed ? capture : &early->capture, call,
					       intrusion_of(&early->capture, was_handed, call));

	((struct broken_capture *)early->incident->detail)->withdrawn++;
	early->incident->followers -= early->followers;
	incident->followers += early->followers + 1;
	if (capture && capture->broken_by == early->incident)
		capture->broken_by = incident;
	early->incident = NULL;
	return incident;
}

/* It would have broken the capture too, so it is what the user would meet next. */
static struct incident *claim_next_intrusion(struct incident *cause, const struct seen_call *call)
{
	struct broken_capture *detail = cause->detail;

	if (globs_match(ENDS, call->at.actor.call))
		return incident_follower(cause);
	if (cause->kind == INCIDENT_CAPTURE_BROKEN && !detail->next_intrusion.actor.call &&
	    call->at.actor.stack != cause->at.actor.stack && !call->event->record->depth)
		detail->next_intrusion = call->at;
	return cause;
}

static struct incident *claim_intrusion(struct state *state, struct estate *estate,
					const struct seen_call *call)
{
	struct open_capture *handed = capture_handed(state, estate, call);
	struct open_capture *capture = handed ?: capture_exposed(state, call);

	if (!capture)
		return NULL;
	if (seen_result_is(call, INVALIDATED))
		return claim_invalidated(state, estate, capture, call);
	if (capture->broken_by)
		return claim_next_intrusion(capture->broken_by, call);
	capture->broken_by = add_broken(estate, capture, call, intrusion_of(capture, handed, call));
	return capture->broken_by;
}

static struct incident *claim_refusal(struct state *state, struct estate *estate,
				      const struct seen_call *call)
{
	if (globs_match(BEGINS, call->at.actor.call) && !capture_handed(state, estate, call)) {
		state->nothing_to_end =
			add_broken(estate, &(struct open_capture){0}, call, INTRUSION_NO_CAPTURE);
		return state->nothing_to_end;
	}
	if (is_late_cause(&state->early, call))
		return claim_late_cause(state, estate, call);
	return claim_intrusion(state, estate, call);
}

/* The events of a broken capture, for one, become invalid values. */
static struct incident *claim_other(const struct state *state, const struct estate *estate,
				    const struct seen_call *call)
{
	const struct open_capture *capture =
		state->open.count ? capture_handed(state, estate, call) : NULL;

	if (capture && capture->broken_by)
		return incident_follower(capture->broken_by);
	if (state->nothing_to_end && globs_match(ENDS, call->at.actor.call) &&
	    seen_result_is(call, NOT_CAPTURING))
		return incident_follower(state->nothing_to_end);
	return NULL;
}

static struct incident *claim(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct incident *incident;

	if (!seen_result_is(call, REFUSED) || globs_match(QUESTIONS, call->at.actor.call))
		return claim_other(state, estate, call);
	incident = claim_refusal(state, estate, call);
	for (size_t i = 0; i < state->open.count && !seen_result_is(call, INVALIDATED); i++)
		if (!state->open.items[i]->suspect)
			state->open.items[i]->suspect = incident;
	return incident;
}

static void note_failure(void *context, struct estate *estate, const struct seen_call *call,
			 const struct incident *incident)
{
	struct state *state = context;
	struct open_capture *capture =
		state->open.count ? capture_handed(state, estate, call) : NULL;

	if (!capture)
		return;
	if (!graphs_capture_origin(&estate->graphs, capture->origin)) {
		state->nothing_to_end = capture->broken_by;
		drop(state, capture);
	} else if (!capture->suspect && call->meaning->job == JOB_KERNEL) {
		capture->suspect = (struct incident *)incident;
	}
}

static void close_state(void *context, struct estate *estate)
{
	struct state *state = context;

	(void)estate;
	while (state->open.count)
		drop(state, state->open.items[0]);
	free(state->open.items);
}

const struct watcher captures_watcher = {
	sizeof(struct state),	   .job = note_job, .deed = note_deed,
	.amid_capture = note_call, .claim = claim,  .failure = note_failure,
	.close = close_state,
};
