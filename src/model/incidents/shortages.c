/* Takes the failures for want of memory, and notes who held it at that moment. */
#include "model/incidents/shortages.h"

#include <stdlib.h>

#include "base/globs.h"

#define OUT_OF_MEMORY "CUDA_ERROR_OUT_OF_MEMORY\0cudaErrorMemoryAllocation\0"
#define INVALID_VALUE "CUDA_ERROR_INVALID_VALUE\0cudaErrorInvalidValue\0"

/* Pages that one stack has got in a row, as a pool does for one request before it maps them. */
struct run {
	const struct stack *stack;
	uint32_t tid;
	uint64_t bytes;
};

struct state {
	struct sequels sequels;
	struct run run;
};

static bool continues(const struct run *run, const struct occasion *at)
{
	return run->stack && run->tid == at->tid && at->actor.stack &&
	       run->stack->shape == at->actor.stack->shape;
}

/* What the call would have acquired. */
static struct deed read_request(struct estate *estate, const struct seen_call *call)
{
	const struct value *arguments = seen_arguments(call);
	const char *name = call->at.actor.call;
	struct deed deed = {.device = DEVICE_UNSAID};

	if (call->meaning->effect_count && call->meaning->effects->action < ACTION_SEARCH &&
	    call->meaning->effects->action != ACTION_UNMAP)
		deed_read(&deed, call->meaning->effects, call->api, arguments, call->event);
	/* The pitch is an output, and so is not there. */
	if (strstr(name, "AllocPitch"))
		deed.bytes = value_number(call->api, arguments, "WidthInBytes") *
			     value_number(call->api, arguments, "Height");
	if (globs_match("cudaMalloc*\0cudaHostAlloc\0cudaHostRegister\0", name)) {
		deed.bytes = value_number(call->api, arguments, "size");
		deed.kind = strstr(name, "Host") ? KIND_PINNED : KIND_DEVICE;
	}
	if (api_kinds[deed.kind].place == PLACE_HOST)
		deed.device = DEVICE_HOST;
	else if (deed.device == DEVICE_UNSAID)
		deed.device = estate_device(estate, call->at.tid);
	return deed;
}

static bool read_sample(const struct seen_call *call, int device, struct record_sample *sample)
{
	const struct record *record = call->event->record;
	uint64_t asked_of;

	*sample = (struct record_sample){0};
	return record_fact(call->api, record, FACT_DEVICE, &asked_of) &&
	       asked_of == (uint64_t)device &&
	       record_fact(call->api, record, FACT_USED, &sample->used) &&
	       record_fact(call->api, record, FACT_AVAILABLE, &sample->available) &&
	       record_fact(call->api, record, FACT_POOL, &sample->part);
}

/* Without the driver's word, the latest sample and the allocations since must do. */
static void measure(struct shortage *shortage, const struct account *account,
		    const struct seen_call *call, int device)
{
	struct balance balance = account ? account->now : (struct balance){0};
	struct record_sample sample;

	shortage->is_estimate = !read_sample(call, device, &sample);
	if (!shortage->is_estimate)
		balance_take_sample(&balance, &sample);
	else if (account)
		sample = account->sample;
	shortage->gathered =
		LEAST(shortage->gathered, LEAST(balance.bytes[SHARE_POOL], sample.used));
	balance.bytes[SHARE_POOL] -= shortage->gathered;
	sample.used -= shortage->gathered;
	sample.available += shortage->gathered;
	shortage->parts = balance_break_down(&balance);
	shortage->has_available = sample.used || sample.available;
	shortage->available = sample.available;
	shortage->total = device == DEVICE_HOST ? 0 : sample.used + sample.available;
	if (shortage->is_estimate && shortage->total)
		shortage->available =
			shortage->total - LEAST(shortage->parts.total, shortage->total);
}

/* A pool that can be seen into is its tensors and its slack. */
static struct amount stake_of(const struct site *site)
{
	if (site->charged)
		return (struct amount){site->live.count, site->charged};
	if (site->charged_to || site_is_of_heap(site) ||
	    (site->share == SHARE_POOL && site->account->most_tensors))
		return (struct amount){0};
	return site->live;
}

static void take_stock(struct shortage *shortage, const struct holdings *holdings,
		       const struct seen_call *call, int device)
{
	const struct account *account = holdings_find_account(holdings, device);

	shortage->account = account;
	measure(shortage, account, call, device);
	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];

		if (site->kind == KIND_MODULE || site->kind == KIND_LIBRARY)
			shortage->modules += site->live.count;
		if (site->account->device == device && stake_of(site).bytes)
			*list_push(&shortage->stakes) = (struct stake){site, stake_of(site)};
	}
}

static void release_shortage(void *shortage)
{
	free(((struct shortage *)shortage)->stakes.items);
}

static void take_request(struct shortage *shortage, const struct deed *request,
			 const struct run *run, const struct occasion *at)
{
	release_shortage(shortage);
	*shortage = (struct shortage){
		.ns = at->ns,
		.kind = request->kind,
		.asked = request->bytes,
		.pool = stack_pool(at->actor.stack),
	};
	if (shortage->pool && shortage->pool->tells_of_tensors && continues(run, at))
		shortage->gathered = run->bytes;
}

/* A pool that is refused frees its cache and asks again, from another place in its own code. */
static void link_retry(const struct sequels *sequels, const struct incident *retry, uint32_t tid)
{
	const struct shortage *now = retry->detail;
	const struct incident *earlier = sequels_next(sequels, tid, &(size_t){0});
	struct shortage *before = earlier ? earlier->detail : NULL;

	if (before && earlier != retry && now->pool && before->pool == now->pool &&
	    before->asked == now->asked && !before->sequel.jobs)
		before->tried_again = retry;
}

static struct incident *claim(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct shortage *shortage;
	struct incident *incident;
	struct deed request;

	if (!seen_result_is(call, OUT_OF_MEMORY INVALID_VALUE))
		return NULL;
	request = read_request(estate, call);
	if (!seen_result_is(call, OUT_OF_MEMORY) && request.bytes < NEGATIVE_SIZE)
		return NULL;
	incident = incident_of_call(estate, INCIDENT_OUT_OF_MEMORY, call, request.device);
	incident->device = request.device;
	shortage = incident->detail
			   ? incident->detail
			   : incident_add_detail(incident, sizeof(*shortage), release_shortage);
	if (incident_tell_of(incident, call)) {
		take_request(shortage, &request, &state->run, &call->at);
		take_stock(shortage, &estate->holdings, call, request.device);
	}
	/* What came next is always of the latest time, even where the figures are not. */
	shortage->tried_again = NULL;
	shortage->next_bytes = 0;
	state->run = (struct run){0};
	link_retry(&state->sequels, incident, call->at.tid);
	sequels_begin(&state->sequels, incident, call->at.tid);
	return incident;
}

static void note_job(void *state, struct estate *estate, const struct seen_call *call)
{
	(void)estate;
	sequels_count_job(&((struct state *)state)->sequels, call->at.tid);
}

static void follow_run(struct run *run, const struct deed *deed, const struct occasion *at)
{
	if (deed->action == ACTION_ACQUIRE && deed->kind == KIND_VIRTUAL)
		*run = (struct run){at->actor.stack, at->tid,
				    deed->bytes + (continues(run, at) ? run->bytes : 0)};
	else if (deed->action == ACTION_MAP && deed->tid == run->tid)
		*run = (struct run){0};
}

static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	const struct sequels *sequels = &state->sequels;
	const struct incident *incident;

	(void)estate;
	follow_run(&state->run, deed, &call->at);
	if (likely(!sequels->open.count) || deed->action != ACTION_ACQUIRE || !deed->bytes)
		return;
	FOR_EACH_SEQUEL(incident, sequels, deed->tid) {
		struct shortage *shortage = incident->detail;

		if (!shortage->next_bytes) {
			shortage->next = deed->actor;
			shortage->next_bytes = deed->bytes;
		}
	}
}

static void close_state(void *state, struct estate *estate)
{
	(void)estate;
	free(((struct state *)state)->sequels.open.items);
}

const struct watcher shortages_watcher = {
	sizeof(struct state), .job = note_job,	    .deed = note_deed,
	.claim = claim,	      .close = close_state,
};
