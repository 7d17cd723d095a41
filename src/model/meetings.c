#include "model/meetings.h"

#include <stdlib.h>

#include "base/hash.h"

static bool has_every_call(const struct seat *seat, const struct process *process)
{
	return !seat->recording->has_holes && !seat->recording->model->stop_reason &&
	       !(process && process->dropped);
}

static void attend(struct meetings *meetings, struct map *by_origin, const struct job *job,
		   const struct seat *seat, const struct process *process)
{
	for (size_t i = 0; i < process->communicators.list.count; i++) {
		const struct communicator *communicator = process->communicators.list.items[i];
		struct meeting *meeting;

		if (communicator->lacks_unique_id && communicator->size != job->size)
			continue;
		meeting = map_get_or_add(by_origin, communicator->origin, communicator->ordinal,
					 sizeof(*meeting));
		if (!meeting->attendees.count)
			*list_push(meetings) = meeting;
		*list_push(&meeting->attendees) = (struct attendee){seat, process, communicator};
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
	size_t kept = 0, with_absent = 0;

	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];

		for (size_t j = 0; j < seat->processes.count; j++)
			if (has_every_call(seat, seat->processes.items[j]))
				attend(&meetings, &by_origin, job, seat, seat->processes.items[j]);
	}
	for (size_t i = 0; i < meetings.count; i++) {
		struct meeting *meeting = meetings.items[i];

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
