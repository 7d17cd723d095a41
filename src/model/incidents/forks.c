/* Follows the forks of a process that has initialised CUDA, and what fails in its descendants. */
#include "model/incidents/forks.h"

#include "base/prefix.h"
#include "model/incidents/watch.h"

#define NOT_STARTED "*_NOT_INITIALIZED\0*InitializationError\0"
#define SHUTTING_DOWN "*_DEINITIALIZED\0*CudartUnloading\0"
/* The compilers work without the driver, and so in any child. */
#define COMPILERS "nv"

struct state {
	struct lineage inherited; /* Its pid is 0 unless this process is a descendant. */
	struct incident *first;
};

static struct incident *with_lineage(struct incident *incident, const struct lineage *lineage)
{
	if (!incident->detail)
		*(struct lineage *)incident_add_detail(incident, sizeof(*lineage), NULL) = *lineage;
	return incident;
}

void forks_note(struct estate *estate, const struct stacks *stacks, const struct event *event)
{
	const struct record *record = event->record;
	const struct record_fork *keys = (const void *)record->payload;
	struct state *state = watch_state(estate, &forks_watcher);
	struct lineage lineage = {
		record->function,
		record->result,
		{.actor = {"cuInit", stacks_find(stacks, keys->init_stack)}},
		{.actor = {"fork", stacks_find(stacks, keys->fork_stack)}},
	};
	struct occasion at = {lineage.fork.actor, .tid = record->tid, .ns = event->start_ns};

	if (!state || record->function > FORK_REFUSED)
		return;
	if (lineage.event == FORK_INHERITED) {
		state->inherited = lineage;
		return;
	}
	if (lineage.event == FORK_REFUSED)
		at.actor = (struct actor){"torch.cuda", stacks_find(stacks, keys->refused_stack)};
	with_lineage(incidents_add(&estate->holdings.incidents, INCIDENT_FORK, &at, 0), &lineage);
}

static struct incident *claim(void *context, struct estate *estate, const struct seen_call *call)
{
	struct state *state = context;
	struct incident *incident;

	if (!state->inherited.pid || starts_with(call->at.actor.call, COMPILERS) ||
	    seen_result_is(call, SHUTTING_DOWN))
		return NULL;
	if (!seen_result_is(call, NOT_STARTED))
		return state->first ? incident_follower(state->first) : NULL;
	incident =
		with_lineage(incident_of_call(estate, INCIDENT_FORK, call, 0), &state->inherited);
	if (!state->first)
		state->first = incident;
	return incident;
}

const struct watcher forks_watcher = {sizeof(struct state), .claim = claim};
