/*
 * No call tells of an autotuner. What shows is kernels of one name, each launched between two
 * events on the same buffers, and then one of them launched from elsewhere on those buffers.
 */
#include "model/incidents/autotuning.h"

#include "model/incidents/pointers.h"

#define MAX_TUNINGS 8
#define MAX_VARIANTS 256
/* Other jobs after which a tuning is over. Between its runs, a tuner only clears the cache. */
#define PATIENCE 64

/* The jobs since an event was recorded, as long as they are all one launch, repeated. */
struct interval {
	bool open;
	uint32_t tid;
	uint64_t stream, kernel, runs;
	struct pointers pointers;
	struct actor actor;
};

struct tuning {
	struct pointers pointers;
	struct range buffers[POINTERS_MAX]; /* Looked up with the second variant. */
	uint64_t variants[MAX_VARIANTS];
	struct autotuning found;
	uint32_t idle;
	bool is_dirty; /* Nothing else has been handed a buffer since the last timed run. */
	bool has_winner;
	struct occasion winner;
	int device;
	uint64_t runs_before_winner;
};

struct state {
	struct interval interval;
	uint32_t count; /* Of the tunings that are going on. Those have a kernel. */
	struct tuning tunings[MAX_TUNINGS];
};

#define FOR_EACH_TUNING(each, state)                                                               \
	for (struct tuning * (each) = (state)->tunings; (each) < (state)->tunings + MAX_TUNINGS;   \
	     (each)++)                                                                             \
		if ((each)->found.kernel)

static void end(struct state *state, struct estate *estate, struct tuning *tuning)
{
	if (tuning->has_winner) {
		struct incident *incident = incidents_add(
			&estate->holdings.incidents, INCIDENT_RETUNED, &tuning->winner,
			hash_string(0, tuning->found.kernel->symbol));

		if (incident->count == 1) {
			incident->device = tuning->device;
			tuning->found.runs = tuning->runs_before_winner;
			*(struct autotuning *)incident_add_detail(incident, sizeof(tuning->found),
								  NULL) = tuning->found;
		}
	}
	tuning->found.kernel = NULL;
	tuning->has_winner = false;
	state->count--;
}

static bool is_variant(const struct tuning *tuning, uint64_t handle)
{
	for (uint32_t i = 0; i < tuning->found.variants; i++)
		if (tuning->variants[i] == handle)
			return true;
	return false;
}

static bool has_name_of(struct estate *estate, const struct tuning *tuning, uint64_t handle)
{
	const struct kernel *kernel = watch_kernel(estate, handle);

	return kernel && !strcmp(kernel->symbol, tuning->found.kernel->symbol);
}

/* A tensor, where those are known, since its block has other tensors in it. */
static void find_buffers(struct estate *estate, struct tuning *tuning)
{
	for (uint32_t i = 0; i < tuning->pointers.count; i++) {
		uint64_t address = tuning->pointers.items[i];
		const struct block *block = estate->holdings.has_heap
						    ? NULL
						    : blocks_around(&estate->of_hooks, address);

		if (!block)
			block = blocks_around(&estate->of_driver, address);
		if (block)
			tuning->buffers[tuning->found.buffers++] =
				(struct range){block->value, block->value + block->bytes};
	}
}

static struct tuning *tuning_for(struct state *state, struct estate *estate,
				 const struct interval *interval)
{
	const struct kernel *kernel;
	struct tuning *spare = state->tunings;

	FOR_EACH_TUNING(tuning, state)
	if (tuning->pointers.hash == interval->pointers.hash &&
	    (is_variant(tuning, interval->kernel) || has_name_of(estate, tuning, interval->kernel)))
		return tuning;
	kernel = watch_kernel(estate, interval->kernel);
	if (!kernel)
		return NULL;
	for (size_t i = 1; i < MAX_TUNINGS && spare->found.kernel; i++)
		if (!state->tunings[i].found.kernel || state->tunings[i].idle > spare->idle)
			spare = &state->tunings[i];
	if (spare->found.kernel)
		end(state, estate, spare);
	state->count++;
	spare->pointers = interval->pointers;
	spare->found = (struct autotuning){kernel, interval->actor, .runs = interval->runs};
	return spare;
}

static void note_timing(struct state *state, struct estate *estate, const struct interval *interval)
{
	struct tuning *tuning = tuning_for(state, estate, interval);

	/* Timed from elsewhere, it is the program that measures its winner. */
	if (!tuning ||
	    (tuning->has_winner && interval->actor.stack != tuning->found.timed_by.stack))
		return;
	if (!is_variant(tuning, interval->kernel) && tuning->found.variants < MAX_VARIANTS) {
		tuning->variants[tuning->found.variants++] = interval->kernel;
		if (tuning->found.variants == 2)
			find_buffers(estate, tuning);
	}
	/* What looked like the real launch was a warm-up, or this very run. */
	tuning->has_winner = false;
	tuning->is_dirty = true;
	tuning->idle = 0;
	tuning->found.timed_by = interval->actor;
}

static bool touches(const struct tuning *tuning, const struct pointers *pointers)
{
	for (uint32_t i = 0; i < tuning->found.buffers; i++)
		for (uint32_t j = 0; j < pointers->count; j++)
			if (range_has(tuning->buffers[i], pointers->items[j]))
				return true;
	return false;
}

static void follow(struct estate *estate, struct tuning *tuning, const struct seen_call *call,
		   const struct pointers *pointers)
{
	bool same_buffers = call->params && pointers->hash == tuning->pointers.hash;
	bool was_timed = same_buffers && is_variant(tuning, call->launched);

	if (!was_timed && !(same_buffers && has_name_of(estate, tuning, call->launched))) {
		tuning->idle++;
		tuning->is_dirty &= call->meaning->job != JOB_GRAPH && !touches(tuning, pointers);
		return;
	}
	tuning->idle = 0;
	if (was_timed && !tuning->has_winner && tuning->found.buffers && tuning->is_dirty &&
	    call->at.actor.stack != tuning->found.timed_by.stack) {
		tuning->has_winner = true;
		tuning->winner = call->at;
		tuning->device = estate_device(estate, call->at.tid);
		tuning->runs_before_winner = tuning->found.runs;
	}
	tuning->found.runs++;
}

static void extend(struct interval *interval, const struct seen_call *call,
		   const struct pointers *pointers)
{
	if (!interval->runs++) {
		interval->kernel = call->launched;
		interval->pointers = *pointers;
		interval->actor = call->at.actor;
	}
	interval->open = call->params && pointers->count && !call->capture &&
			 !call->event->record->depth && call->launched == interval->kernel &&
			 pointers->hash == interval->pointers.hash;
}

static NEVER_INLINE void look_at_job(struct state *state, struct estate *estate,
				     const struct seen_call *call)
{
	struct interval *interval = &state->interval;
	struct pointers pointers;

	pointers_find(&pointers, call);
	interval->open &= call->at.tid == interval->tid && call->stream == interval->stream;
	if (interval->open)
		extend(interval, call, &pointers);
	FOR_EACH_TUNING(tuning, state)
	{
		follow(estate, tuning, call, &pointers);
		if (tuning->idle > PATIENCE)
			end(state, estate, tuning);
	}
}

static void note_job(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;

	if (unlikely(state->interval.open || state->count))
		look_at_job(state, estate, call);
}

static void note_deed(void *context, struct estate *estate, const struct deed *deed,
		      const struct seen_call *call)
{
	struct state *state = context;
	struct interval *interval = &state->interval;

	(void)call;
	if (deed->action == ACTION_RECORD_EVENT) {
		if (interval->open && interval->runs && interval->tid == deed->tid &&
		    interval->stream == deed->stream)
			note_timing(state, estate, interval);
		interval->open = true;
		interval->tid = deed->tid;
		interval->stream = deed->stream;
		interval->runs = 0;
	} else if (deed->action >= ACTION_AWAIT_STREAM && deed->action <= ACTION_AWAIT_CONTEXT) {
		interval->open &= deed->tid != interval->tid;
	}
}

static void close_state(void *context, struct estate *estate)
{
	struct state *state = context;

	FOR_EACH_TUNING(tuning, state)
	end(state, estate, tuning);
}

const struct watcher autotuning_watcher = {
	sizeof(struct state),
	.job = note_job,
	.deed = note_deed,
	.close = close_state,
};
