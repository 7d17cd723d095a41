#include "checks/lateness.h"

#include <signal.h>

#include "base/prefix.h"

#define A_WHILE SECOND
#define PATIENCE_AT_THE_END (3 * SECOND)
/* A first checkpoint or compilation has no earlier pause to go by. */
#define PATIENCE_WHILE_RUNNING (120 * SECOND)
#define PAUSES 2

uint64_t attendee_until_ns(const struct attendee *attendee)
{
	const struct process *process = attendee->process;

	return process && process->ended ? process->end_ns
					 : attendee->seat->recording->model->duration_ns;
}

static bool goes_on(const struct attendee *attendee)
{
	const struct process *process = attendee->process;

	return process && process->ended ? process->ending == ENDING_RUNNING
					 : attendee->seat->recording->is_growing;
}

const struct event *attendee_blocked_in(const struct attendee *attendee)
{
	const struct model *model = attendee->seat->recording->model;
	const struct event *longest = NULL;

	for (size_t i = 0; i < model->unfinished.count; i++) {
		const struct open_call *open = &model->unfinished.items[i];

		if (open->process == attendee->process && !open->event.record->depth &&
		    (!longest || open->event.start_ns < longest->start_ns))
			longest = &open->event;
	}
	return longest;
}

static uint64_t since(uint64_t then_ns, uint64_t now_ns)
{
	return now_ns - LEAST(then_ns, now_ns);
}

static void add_waiter(struct waiting *wait, const struct meeting *meeting,
		       const struct attendee *waiter)
{
	const struct communicator *communicator = waiter->communicator;
	bool aborted = communicator->state == COMMUNICATOR_ABORTED;
	uint64_t until_ns = aborted ? communicator->left_ns : attendee_until_ns(waiter);
	uint64_t oldest = communicator->collectives - communicator->kept + 1;
	const struct collective *first =
		communicator_collective(communicator, MOST(meeting->least, oldest));
	uint64_t waited_ns = meeting->is_joining ? since(communicator->made_ns, until_ns)
			     : first		 ? since(first->ns, until_ns)
						 : 0;

	if (!wait->longest || waited_ns > wait->waited_ns) {
		wait->longest = waiter;
		wait->waited_ns = waited_ns;
	}
	if (!wait->collective)
		wait->collective = communicator_collective(communicator, meeting->least);
	wait->until_ns = MOST(wait->until_ns, waiter->seat->recording->started_ns + until_ns);
	wait->gave_up |= aborted || (waiter->process->ending == ENDING_KILLED &&
				     waiter->process->status == SIGABRT);
	wait->goes_on |= goes_on(waiter);
}

struct waiting wait_of(const struct meeting *meeting)
{
	struct waiting wait = {0};

	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct attendee *attendee = &meeting->attendees.items[i];

		if (attendee_steps(attendee) > meeting->least)
			add_waiter(&wait, meeting, attendee);
		if (attendee->communicator)
			wait.usual_pause_ns =
				MOST(wait.usual_pause_ns, attendee->communicator->longest_pause_ns);
	}
	return wait;
}

/* When it left by its own doing, since 1970; or 0. */
static uint64_t time_of_leaving(const struct attendee *late)
{
	const struct recording *recording = late->seat->recording;
	const struct model *model = recording->model;
	const struct process *process = late->process;
	enum ending ending = process ? process->ending : model->ending;
	int status = process ? process->status : model->status;

	if (late->communicator && late->communicator->state == COMMUNICATOR_ABORTED)
		return recording->started_ns + late->communicator->left_ns;
	/* So is a whole job ended, though not on all hosts at once. */
	if (ending == ENDING_KILLED && status == SIGKILL)
		return recording->started_ns + attendee_until_ns(late) + PATIENCE_AT_THE_END;
	if (ending == ENDING_EXITED ||
	    (ending == ENDING_KILLED && !ending_is_a_stop(ending, status)))
		return recording->started_ns + attendee_until_ns(late);
	return 0;
}

/* Watchdogs and NCCL's own threads go on making calls in a hang, but launch nothing. */
static uint64_t quiet_ns_of(const struct attendee *late)
{
	const struct communicator *communicator = late->communicator;
	const struct holdings *holdings = late->process ? late->process->holdings : NULL;
	const struct collective *last =
		communicator ? communicator_collective(communicator, communicator->collectives)
			     : NULL;
	uint64_t active_ns = last ? last->ns : communicator ? communicator->made_ns : 0;

	if (holdings)
		active_ns = MOST(active_ns, holdings->launches.last.by[BY_TIME]);
	return since(active_ns, attendee_until_ns(late));
}

/* That is how the workers of an idle server wait for the next request. */
static bool is_awaited_as_root(const struct attendee *late, const struct waiting *wait)
{
	const struct collective *collective = wait->collective;

	return collective && late->communicator &&
	       (!strcmp(collective->operation, "ncclBroadcast") ||
		!strcmp(collective->operation, "ncclScatter")) &&
	       (!late->communicator->size || (int)late->communicator->rank == collective->root);
}

enum lateness lateness_of(const struct attendee *late, const struct waiting *wait)
{
	uint64_t left_ns = time_of_leaving(late), unusual_ns = PAUSES * wait->usual_pause_ns;
	uint64_t still_ns = LEAST(wait->waited_ns, quiet_ns_of(late));
	uint64_t patience_ns = wait->goes_on ? PATIENCE_WHILE_RUNNING : PATIENCE_AT_THE_END;

	if (late->communicator && late->communicator->state == COMMUNICATOR_CLOSED)
		return LATE_FOR_GOOD;
	if (wait->waited_ns >= A_WHILE && left_ns && wait->until_ns >= left_ns + A_WHILE)
		return LATE_FOR_GOOD;
	if (wait->gave_up &&
	    wait->waited_ns >= MOST(A_WHILE, LEAST(unusual_ns, PATIENCE_WHILE_RUNNING)))
		return LATE_FOR_GOOD;
	if (is_awaited_as_root(late, wait))
		return LATE_NOT;
	if (still_ns >= MOST(patience_ns, unusual_ns))
		return LATE_TOO_LONG;
	if (late->process && process_left_by_itself(late->process) && !late->process->status)
		return LATE_SO_FAR;
	return wait->waited_ns >= MOST(A_WHILE, LEAST(unusual_ns, PATIENCE_AT_THE_END))
		       ? LATE_SO_FAR
		       : LATE_NOT;
}

static bool captures_graphs(const struct model *model)
{
	for (uint32_t function = 0; function < model->api->function_count; function++)
		if (model->tallies[function].calls &&
		    starts_with(api_function_name(model->api, function), "cuStreamBeginCapture"))
			return true;
	return false;
}

bool meeting_may_mislead(const struct meeting *meeting)
{
	bool has_graphs = false;

	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct attendee *attendee = &meeting->attendees.items[i];
		const struct event *blocked = attendee_blocked_in(attendee);

		if (blocked &&
		    since(blocked->start_ns, attendee_until_ns(attendee)) >= PATIENCE_AT_THE_END)
			return false;
		has_graphs = has_graphs || captures_graphs(attendee->seat->recording->model);
	}
	return has_graphs;
}
