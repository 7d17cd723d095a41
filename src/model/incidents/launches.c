/* Takes the launches that break a limit, and code that has no image for the device. */
#include "model/incidents/launches.h"

#include <stdlib.h>

#include "base/hash.h"

#define NO_IMAGE "*_NO_BINARY_FOR_GPU\0*NoKernelImageForDevice\0"
#define OVER_A_LIMIT                                                                               \
	"*_INVALID_VALUE\0*_OUT_OF_RESOURCES\0*_LAUNCH_TOO_LARGE\0*_INVALID_CLUSTER_SIZE\0"        \
	"*InvalidValue\0*InvalidConfiguration\0*InvalidClusterSize\0"

/* A tuner may clear a cache or a buffer between two tries. */
#define JOBS_BETWEEN_TRIES 4

struct state {
	struct sequels sequels;
	struct map refused_settings; /* By the hash of a kernel's symbol. */
	struct map without_image;    /* By the hash of the targets. */
	struct incident *latest_without_image;
};

static uint64_t hash_symbol(const struct kernel *kernel)
{
	return kernel ? hash_string(0, kernel->symbol) : 0;
}

/* One that is asked for by name has no handle yet. */
static const struct kernel *kernel_by_name(struct estate *estate, const struct seen_call *call)
{
	for (const struct value *value = seen_arguments(call)->children; value; value = value->next)
		if (value->member->role == API_ROLE_KERNEL_NAME && value->form == VALUE_TEXT)
			return *list_push(&estate->holdings.incidents.kernels) =
				       kernel_create((const char *)value->bytes, value->size, NULL);
	return NULL;
}

static struct incident *add(struct state *state, struct estate *estate,
			    const struct seen_call *call, const struct refused_launch *found)
{
	uint64_t cause = hash_word(hash_word(hash_symbol(found->kernel), found->breach.kind),
				   found->breach.axis);
	struct incident *incident = incident_of_call(estate, INCIDENT_REFUSED_LAUNCH, call, cause);
	struct refused_launch *refused = incident->detail;

	if (!refused) {
		refused = incident_add_detail(incident, sizeof(*refused), NULL);
		*refused = *found;
		refused->kernel = found->kernel ? found->kernel : kernel_by_name(estate, call);
		refused->is_load = call->meaning->acquires;
	} else if (incident->nested && incident_tell_of(incident, call)) {
		refused->request = found->request;
		refused->limits = found->limits;
		refused->breach = found->breach;
	}
	if (refused->params_hash != found->request.params_hash ||
	    refused->sequel.jobs >= JOBS_BETWEEN_TRIES)
		refused->pending = 0;
	refused->pending++;
	refused->params_hash = found->request.params_hash;
	sequels_begin(&state->sequels, incident, call->at.tid);
	return incident;
}

static struct incident *follow(struct state *state, struct incident *cause,
			       const struct seen_call *call)
{
	sequels_begin(&state->sequels, cause, call->at.tid);
	return incident_follower(cause);
}

static bool is_made_good(const struct incident *incident)
{
	return ((const struct refused_launch *)incident->detail)->made_good == incident->count;
}

/* One wrong build is one cause, however many kernels it has. A runtime may only repeat itself. */
static struct incident *claim_image(struct state *state, struct estate *estate,
				    const struct seen_call *call, struct refused_launch *found)
{
	const struct launch_limits *limits = &found->limits;
	uint64_t build = hash_bytes(call->event->record->depth != 0, limits->targets,
				    limits->target_count * sizeof(*limits->targets));
	struct incident *cause = limits->target_count ? map_get(&state->without_image, build, 0)
						      : state->latest_without_image;

	if (cause && cause->at.actor.stack != call->at.actor.stack && !is_made_good(cause))
		return follow(state, cause, call);
	found->breach.kind = BREACH_NO_IMAGE;
	state->latest_without_image = add(state, estate, call, found);
	map_put(&state->without_image, build, 0, state->latest_without_image);
	return state->latest_without_image;
}

/* The launch asks for too much as well; or for less, but no other opt-in has been granted. */
static bool is_for_want_of(const struct refused_launch *opt_in, const struct refused_launch *launch)
{
	return launch->breach.kind == BREACH_SHARED ||
	       (launch->breach.kind == BREACH_OPT_IN &&
		launch->limits.dynamic_shared == opt_in->limits.dynamic_shared);
}

static struct incident *claim_breach(struct state *state, struct estate *estate,
				     const struct seen_call *call, struct refused_launch *found)
{
	uint64_t symbol = hash_symbol(found->kernel);
	struct incident *incident = map_get(&state->refused_settings, symbol, 0);

	found->breach = breach_find(&found->request, &found->limits);
	/* A question about occupancy has a launch's shape too. */
	if (!found->breach.kind ||
	    call->api->functions[call->event->record->function].flags & API_QUERY)
		return NULL;
	if (incident && found->request.kind == REQUEST_LAUNCH &&
	    is_for_want_of(incident->detail, found))
		return follow(state, incident, call);
	incident = add(state, estate, call, found);
	if (found->request.kind == REQUEST_SHARED && symbol)
		map_put(&state->refused_settings, symbol, 0, incident);
	return incident;
}

static struct incident *claim(void *state, struct estate *estate, const struct seen_call *call)
{
	struct refused_launch found = {0};

	if (call->event->record->flags & RECORD_AWAITED ||
	    !seen_result_is(call, NO_IMAGE OVER_A_LIMIT))
		return NULL;
	launch_request_read(&found.request, call);
	launch_limits_read(&found.limits, call);
	found.kernel = watch_kernel(estate, found.request.handle);
	return seen_result_is(call, NO_IMAGE) ? claim_image(state, estate, call, &found)
					      : claim_breach(state, estate, call, &found);
}

static void make_good(struct refused_launch *refused)
{
	refused->made_good += refused->pending;
	refused->pending = 0;
}

/* The same kernel, or another instance of its template. */
static bool are_variants(const struct kernel *a, const struct kernel *b)
{
	return a && b && strcspn(a->name, "<") == strcspn(b->name, "<") &&
	       !strncmp(a->name, b->name, strcspn(a->name, "<"));
}

static bool does_the_work(const struct incident *incident, struct estate *estate,
			  const struct seen_call *job)
{
	const struct refused_launch *refused = incident->detail;
	const struct capture *params = job->params;

	if (!refused->pending || refused->sequel.jobs >= JOBS_BETWEEN_TRIES ||
	    job->meaning->job != JOB_KERNEL || incident->followers)
		return false;
	return are_variants(refused->kernel, watch_kernel(estate, job->launched)) &&
	       (refused->request.kind != REQUEST_LAUNCH ||
		refused->params_hash == (params ? hash_bytes(0, params->bytes, params->size) : 0));
}

static void note_job(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct incident *incident;

	if (likely(!state->sequels.open.count))
		return;
	FOR_EACH_SEQUEL(incident, &state->sequels, call->at.tid) {
		if (does_the_work(incident, estate, call))
			make_good(incident->detail);
	}
	sequels_count_job(&state->sequels, call->at.tid);
}

static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	struct incident *incident;

	(void)estate, (void)call;
	if (likely(!state->sequels.open.count))
		return;
	FOR_EACH_SEQUEL(incident, &state->sequels, deed->tid) {
		struct refused_launch *refused = incident->detail;

		if (deed->action >= ACTION_AWAIT_STREAM && deed->action <= ACTION_AWAIT_CONTEXT)
			refused->waited = true;
		else if (deed->action == ACTION_ACQUIRE && refused->is_load &&
			 !refused->sequel.jobs && api_kinds[deed->kind].flags & KIND_IS_CODE)
			make_good(refused);
	}
}

static void close_state(void *context, struct estate *estate)
{
	struct state *state = context;

	(void)estate;
	free(state->sequels.open.items);
	map_free(&state->refused_settings, NULL);
	map_free(&state->without_image, NULL);
}

const struct watcher launches_watcher = {
	sizeof(struct state), .job = note_job,	    .deed = note_deed,
	.claim = claim,	      .close = close_state,
};
