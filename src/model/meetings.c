#include "model/meetings.h"

#include <stdlib.h>

#include "base/hash.h"

static bool has_every_call(const struct seat *seat, const struct process *process)
{
	return !seat->recording->has_holes && !seat->recording->model->stop_reason &&
	       !(process && process->dropped);
}

static uint64_t last_use_of(const struct communicator *communicator)
{
	const struct collective *last =
		communicator_collective(communicator, communicator->collectives);

	return last ? last->ns : 0;
}

/* Sends and receives are not matched, so it is not known for whom they wait. */
static bool ends_point_to_point(const struct process *process)
{
	const char *last = process->communicators.last_call;

	return last && (!strcmp(last, "ncclSend") || !strcmp(last, "ncclRecv"));
}

/* Collectives return at once, so several may be queued before a rank blocks. */
#define QUEUED_TOGETHER SECOND

static void attend(struct meetings *meetings, struct map *by_origin, const struct job *job,
		   const struct seat *seat, const struct process *process)
{
	uint64_t latest_ns = 0;

	if (ends_point_to_point(process))
		map_put(&meetings->open_ended, (uintptr_t)seat, 0, (void *)seat);
	for (size_t i = 0; i < process->communicators.list.count; i++)
		latest_ns = MOST(latest_ns, last_use_of(process->communicators.list.items[i]));
	for (size_t i = 0; i < process->communicators.list.count; i++) {
		const struct communicator *communicator = process->communicators.list.items[i];
		bool is_current = communicator->collectives &&
				  latest_ns - last_use_of(communicator) < QUEUED_TOGETHER;
		bool is_unmatched =
			communicator->lacks_unique_id && communicator->size != job->size;
		struct meeting *meeting;

		if (communicator->state == COMMUNICATOR_JOINING || (is_unmatched && is_current))
			map_put(&meetings->open_ended, (uintptr_t)seat, 0, (void *)seat);
		if (is_unmatched)
			continue;
		meeting = map_get_or_add(by_origin, communicator->origin, communicator->ordinal,
					 sizeof(*meeting));
		if (!meeting->attendees.count)
			*list_push(meetings) = meeting;
		*list_push(&meeting->attendees) =
			(struct attendee){seat, process, communicator, is_current};
	}
}

/* The size of one that was split off is not known, so any rank of the job may belong to it. */
static void note_unseen(struct meetings *meetings, const struct meeting *meeting, bool job_is_whole)
{
	uint32_t size = meeting->attendees.items[0].communicator->size;

	if (size ? meeting->attendees.count >= size : job_is_whole)
		return;
	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct attendee *each = &meeting->attendees.items[i];

		if (each->is_current)
			map_put(&meetings->open_ended, (uintptr_t)each->seat, 0,
				(void *)each->seat);
	}
}

/* Who else belongs to a communicator is known only if the whole job does. */
static void add_absent(struct meeting *meeting, const struct job *job)
{
	size_t present = meeting->attendees.count, next = 0;

	for (size_t i = 0; i < present; i++) {
		const struct communicator *communicator = meeting->attendees.items[i].communicator;

		if (communicator->state != COMMUNICATOR_JOINING || communicator->size != job->size)
			return;
	}
	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];
		size_t first = next;

		while (next < present && meeting->attendees.items[next].seat == seat)
			next++;
		if (next == first && has_every_call(seat, seat_process(seat)))
			*list_push(&meeting->attendees) =
				(struct attendee){seat, .process = seat_process(seat)};
	}
	meeting->is_joining = meeting->attendees.count > present;
}

static void meeting_destroy(struct meeting *meeting)
{
	free(meeting->attendees.items);
	free(meeting);
}

/* With ids that differ, each rank waits alone for all others. A few of those tell enough. */
#define MOST_WITH_ABSENT 4

struct meetings meetings_of(const struct job *job)
{
	struct meetings meetings = {0};
	struct map by_origin = {0};
	size_t kept = 0, with_absent = 0, whole = 0;

	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];

		whole += has_every_call(seat, seat_process(seat));
		for (size_t j = 0; j < seat->processes.count; j++)
			if (has_every_call(seat, seat->processes.items[j]))
				attend(&meetings, &by_origin, job, seat, seat->processes.items[j]);
	}
	for (size_t i = 0; i < meetings.count; i++) {
		struct meeting *meeting = meetings.items[i];

		note_unseen(&meetings, meeting, whole == job->size);
		if (with_absent < MOST_WITH_ABSENT)
			add_absent(meeting, job);
		with_absent += meeting->is_joining;
		meeting->least = UINT64_MAX;
		for (size_t j = 0; j < meeting->attendees.count; j++) {
			uint64_t steps = attendee_steps(&meeting->attendees.items[j]);

			meeting->least = LEAST(meeting->least, steps);
			meeting->most = MOST(meeting->most, steps);
		}
		if (meeting->attendees.count > 1)
			meetings.items[kept++] = meeting;
		else
			meeting_destroy(meeting);
	}
	meetings.count = kept;
	map_free(&by_origin, NULL);
	return meetings;
}

void meetings_free(struct meetings *meetings)
{
	for (size_t i = 0; i < meetings->count; i++)
		meeting_destroy(meetings->items[i]);
	free(meetings->items);
	map_free(&meetings->open_ended, NULL);
}

uint64_t collective_signature(const struct collective *collective)
{
	return hash_string(hash_word(collective->bytes, (uint32_t)collective->root),
			   collective->operation) |
	       1;
}

static bool differs_at(const struct meeting *meeting, uint64_t number)
{
	uint64_t signature = 0;

	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct collective *collective =
			communicator_collective(meeting->attendees.items[i].communicator, number);

		if (collective && signature && signature != collective_signature(collective))
			return true;
		if (collective)
			signature = collective_signature(collective);
	}
	return false;
}

uint64_t meeting_first_difference(const struct meeting *meeting)
{
	uint64_t first = meeting->least > COLLECTIVES_KEPT ? meeting->least - COLLECTIVES_KEPT : 1;

	for (uint64_t number = first; number < meeting->least; number++)
		if (differs_at(meeting, number))
			return number;
	return 0;
}
