#include "checks/lateness.h"

#include <signal.h>

#include "base/prefix.h"

#define A_WHILE SECOND
/* A signal reaches all hosts within this, and a handler cleans up within it. */
#define A_STOP (3 * SECOND)
#define LONG_CALL (3 * SECOND)
#define SHORTEST_TIMEOUT (10 * SECOND)
#define SURE_TIMEOUT (120 * SECOND)
/* A first checkpoint or compilation has no earlier pause to go by. */
#define PATIENCE_AT_THE_END (60 * SECOND)
#define PATIENCE_WHILE_RUNNING (600 * SECOND) /* That of PyTorch's watchdog. */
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

static bool has_end(const struct attendee *attendee)
{
	return attendee->process ? process_has_end(attendee->process)
				 : attendee->seat->recording->model->finished;
}

static enum ending ending_of(const struct attendee *attendee)
{
	if (!has_end(attendee))
		return ENDING_RUNNING;
	return attendee->process ? attendee->process->ending
				 : attendee->seat->recording->model->ending;
}

static int status_of(const struct attendee *attendee)
{
	return attendee->process ? attendee->process->status
				 : attendee->seat->recording->model->status;
}

static bool was_killed_by(const struct attendee *attendee, int signal)
{
	return ending_of(attendee) == ENDING_KILLED && status_of(attendee) == signal;
}

static bool was_stopped(const struct attendee *attendee)
{
	return ending_is_a_stop(ending_of(attendee), status_of(attendee));
}

/* And not merely while cleaning up after a stop. */
static bool chose_to_leave(const struct attendee *attendee, enum communicator_state how)
{
	const struct communicator *communicator = attendee->communicator;

	return communicator && communicator->state == how &&
	       !(was_stopped(attendee) &&
		 since(communicator->left_ns, attendee_until_ns(attendee)) < A_STOP);
}

static uint64_t blocked_ns_of(const struct attendee *attendee)
{
	const struct event *blocked = attendee_blocked_in(attendee);

	return blocked ? since(blocked->start_ns, attendee_until_ns(attendee)) : 0;
}

static struct instant instant_of(const struct attendee *attendee, uint64_t ns)
{
	return (struct instant){attendee->seat->recording, ns,
				attendee->communicator ? attendee->communicator->joined_ns : 0};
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
	const struct collective *latest =
		communicator_collective(communicator, communicator->collectives);
	uint64_t since_ns = meeting->is_joining ? communicator->made_ns
			    : first		? first->ns
						: until_ns;

	if (!wait->longest || since(since_ns, until_ns) > wait->waited_ns) {
		wait->longest = waiter;
		wait->waited_ns = since(since_ns, until_ns);
		wait->since = instant_of(waiter, since_ns);
		wait->still_since = instant_of(waiter, latest ? latest->ns : since_ns);
	}
	if (!wait->last || waiter->seat->recording->started_ns + until_ns >
				   wait->until.recording->started_ns + wait->until.ns) {
		wait->last = waiter;
		wait->until = instant_of(waiter, until_ns);
	}
	if (!wait->collective)
		wait->collective = communicator_collective(communicator, meeting->least);
	wait->gave_up |=
		chose_to_leave(waiter, COMMUNICATOR_ABORTED) || was_killed_by(waiter, SIGABRT);
	wait->timed_out |= ending_of(waiter) == ENDING_EXITED && status_of(waiter) &&
			   !was_stopped(waiter) && blocked_ns_of(waiter) >= SHORTEST_TIMEOUT;
	wait->got_past |= communicator->state == COMMUNICATOR_CLOSED;
	wait->goes_on |= goes_on(waiter);
	wait->may_go_on |= !has_end(waiter);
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

static bool waited_on_after(const struct attendee *late, uint64_t ns, const struct waiting *wait)
{
	return instant_lead(instant_of(late, ns), wait->until) >= A_WHILE;
}

/* By its own doing, and not with the whole job. */
static bool has_left(const struct attendee *late, const struct waiting *wait)
{
	const struct attendee *last = wait->last;
	bool all_were_stopped = was_stopped(last) || was_killed_by(last, SIGKILL) ||
				(!has_end(last) && !goes_on(last));
	enum ending ending = ending_of(late);

	if (chose_to_leave(late, COMMUNICATOR_CLOSED))
		return !all_were_stopped ||
		       waited_on_after(late, late->communicator->left_ns, wait);
	if (wait->waited_ns < A_WHILE)
		return false;
	if (chose_to_leave(late, COMMUNICATOR_ABORTED))
		return waited_on_after(late, late->communicator->left_ns, wait);
	/* So is a whole job ended, though not on all hosts at once. */
	if (was_killed_by(late, SIGKILL))
		return waited_on_after(late, attendee_until_ns(late) + A_STOP, wait);
	return (ending == ENDING_EXITED || ending == ENDING_KILLED) && !was_stopped(late) &&
	       waited_on_after(late, attendee_until_ns(late), wait);
}

/* For how much of the wait it is known to have been there, and not to have come. */
static uint64_t absence_of(const struct attendee *late, const struct waiting *wait)
{
	/* Where a recording merely ends, collectives that the others go on to are no wait. */
	int64_t lead = instant_lead(has_end(late) ? wait->since : wait->still_since,
				    instant_of(late, attendee_until_ns(late)));

	if (!has_end(late) && wait->got_past)
		return 0;
	/* Nobody gets past the making of a communicator without it. */
	if (lead == LEAD_UNKNOWN)
		return has_end(late) || (!late->communicator && goes_on(late)) ? wait->waited_ns
									       : 0;
	return LEAST((uint64_t)MOST(lead, 0), wait->waited_ns);
}

/* A handler of a stop may fail too; but then the late rank would have had the same handler. */
static bool was_given_up(const struct attendee *late, const struct waiting *wait)
{
	return wait->gave_up || (wait->timed_out && ending_of(late) != ENDING_EXITED &&
				 !was_killed_by(late, SIGKILL));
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
	uint64_t unusual_ns = PAUSES * wait->usual_pause_ns, absent_ns = absence_of(late, wait);
	uint64_t waited_ns = has_end(late) ? wait->waited_ns : absent_ns;
	uint64_t patience_ns = wait->may_go_on ? PATIENCE_WHILE_RUNNING : PATIENCE_AT_THE_END;

	if (has_left(late, wait))
		return LATE_FOR_GOOD;
	if (was_given_up(late, wait) && waited_ns >= MOST(A_WHILE, LEAST(unusual_ns, SURE_TIMEOUT)))
		return LATE_FOR_GOOD;
	if (is_awaited_as_root(late, wait))
		return LATE_NOT;
	if (LEAST(absent_ns, quiet_ns_of(late)) >= MOST(patience_ns, unusual_ns))
		return LATE_TOO_LONG;
	if (late->process && process_left_by_itself(late->process) && !late->process->status)
		return LATE_SO_FAR;
	return waited_ns >= MOST(A_WHILE, LEAST(unusual_ns, LONG_CALL)) ? LATE_SO_FAR : LATE_NOT;
}

enum lateness lateness_in_a_cycle(const struct attendee *late, const struct waiting *wait)
{
	enum lateness lateness = lateness_of(late, wait);
	uint64_t blocked_ns = LEAST(blocked_ns_of(late), blocked_ns_of(wait->longest));

	return lateness == LATE_SO_FAR && !wait->goes_on &&
			       blocked_ns >= MOST(LONG_CALL, PAUSES * wait->usual_pause_ns)
		       ? LATE_TOO_LONG
		       : lateness;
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

		if (blocked_ns_of(attendee) >= LONG_CALL)
			return false;
		has_graphs = has_graphs || captures_graphs(attendee->seat->recording->model);
	}
	return has_graphs;
}
