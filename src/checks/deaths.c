#include "checks/deaths.h"

#include "checks/incidents.h"

/* A launcher kills its ranks within this, and a communicator's making returns in all of them. */
#define SAME_MOMENT SECOND
/* A recorder that is there writes a mark this often. */
#define MARK_GAP SECOND
#define CLEAR_LEAD (3 * SECOND)

static bool breaks_off(const struct seat *seat)
{
	const struct recording *recording = seat->recording;

	return !seat_process(seat)->ended && !recording->is_growing &&
	       !recording->model->stop_reason;
}

/* When it failed; or UINT64_MAX. */
static uint64_t time_of_death(const struct seat *seat)
{
	const struct process *process = seat_process(seat);

	if (process && breaks_off(seat))
		return seat->end_ns + MARK_GAP;
	return process && (process_died(process) || process_failed(process))
		       ? seat->recording->started_ns + process->end_ns
		       : UINT64_MAX;
}

static bool ended_alike(const struct process *a, const struct process *b)
{
	return a->ended == b->ended && a->ending == b->ending && a->status == b->status;
}

/* Both times are since 1970, each by its own host's clock. */
static int64_t lead_over(const struct seat *first, uint64_t first_ns, const struct seat *other,
			 uint64_t other_ns)
{
	return instant_lead(
		(struct instant){first->recording, first_ns - first->recording->started_ns,
				 first->met_ns},
		(struct instant){other->recording, other_ns - other->recording->started_ns,
				 other->met_ns});
}

/* Whether it did more collectives after that death than it could have without the dead. */
static bool went_on(const struct seat *seat, const struct seat *dead)
{
	const struct communicators *communicators = &seat_process(seat)->communicators;

	for (size_t i = 0; i < communicators->list.count; i++) {
		const struct communicator *each = communicators->list.items[i];
		const struct collective *last = communicator_collective(each, each->collectives);

		if (last && lead_over(dead, time_of_death(dead) + each->longest_pause_ns, seat,
				      seat->recording->started_ns + last->ns) >= SAME_MOMENT)
			return true;
	}
	return false;
}

static bool was_stopped(const struct process *process)
{
	return process->ended && ending_is_a_stop(process->ending, process->status);
}

/* What became of the other ranks, after the first death by the clocks. */
struct aftermath {
	int64_t next_ns; /* To the next death; INT64_MAX if none follows; or LEAD_UNKNOWN. */
	int64_t last_ns; /* To the last end. */
	bool any_alike, any_failed, any_died, any_went_on;
};

static struct aftermath aftermath_of(const struct job *job, const struct seat *first)
{
	struct aftermath after = {INT64_MAX, .last_ns = LEAD_UNKNOWN};
	uint64_t died_ns = time_of_death(first);

	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];
		const struct process *process = seat_process(seat);

		if (seat == first)
			continue;
		after.last_ns = MOST(after.last_ns, lead_over(first, died_ns, seat, seat->end_ns));
		if (!process)
			continue;
		after.any_alike |= ended_alike(process, seat_process(first));
		after.any_went_on |= went_on(seat, first);
		if (time_of_death(seat) == UINT64_MAX)
			continue;
		after.next_ns =
			LEAST(after.next_ns, lead_over(first, died_ns, seat, time_of_death(seat)));
		after.any_died |= process->ended;
		after.any_failed |= process_failed(process) && !was_stopped(process);
	}
	return after;
}

static bool is_clearly_first(const struct seat *first, const struct aftermath *after)
{
	bool is_well_ahead = LEAST(after->next_ns, after->last_ns) >= CLEAR_LEAD;

	/* So does a copy, or one whose recorder was killed. Only the others can tell of a death. */
	if (breaks_off(first))
		return is_well_ahead && seat_process(first)->communicators.list.count &&
		       after->any_died && !after->any_went_on;
	if (was_stopped(seat_process(first)))
		return is_well_ahead;
	if (after->any_alike)
		return after->next_ns >= SAME_MOMENT;
	return after->next_ns > -SAME_MOMENT ||
	       (process_failed(seat_process(first)) && !after->any_failed);
}

void deaths_find_first(struct roll *roll, const struct job *job)
{
	const struct seat *first = job->seats.items[0];
	struct aftermath after;
	struct text *words;

	for (size_t i = 1; i < job->seats.count; i++)
		if (time_of_death(job->seats.items[i]) < time_of_death(first))
			first = job->seats.items[i];
	if (time_of_death(first) == UINT64_MAX)
		return;
	after = aftermath_of(job, first);
	if (!is_clearly_first(first, &after))
		return;
	words = &roll_add(roll, "died-first", job, first)->words;
	if (after.next_ns == INT64_MAX || after.next_ns <= -SAME_MOMENT) {
		text_add(words, "alone failed");
		return;
	}
	text_add(words, after.next_ns > 0 ? "died first, by " : "died first");
	if (after.next_ns > 0)
		text_duration(words, after.next_ns);
}
