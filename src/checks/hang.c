/* hang: a rank never entered a collective that the others did, or entered another in its place. */
#include "checks/hang.h"

#include <stdlib.h>

#include "base/hash.h"
#include "checks/hang_words.h"

struct inquest {
	struct verdicts *verdicts;
	const struct check_options *options;
	const struct job *job;
	const struct meetings *meetings;
	LIST(struct trouble) troubles;
	struct map waiting; /* The seats that wait in any of them. The values mean nothing. */
	struct map told;    /* Likewise, those that are blamed, or said to be behind. */
};

/* Who may be blamed for being late. */
enum suspects {
	THOSE_NOT_WAITING,
	A_MINORITY,
	ANY_RANK,
};

static void charge_add(struct charge *charge, const struct attendee *attendee, bool is_blamed)
{
	rank_set_add(is_blamed ? &charge->blamed : &charge->others, attendee->seat->rank.number);
	if (is_blamed)
		*list_push(&charge->attendees) = attendee;
	else if (!charge->other)
		charge->other = attendee;
}

static void charge_free(struct charge *charge)
{
	rank_set_free(&charge->blamed);
	rank_set_free(&charge->others);
	free(charge->attendees.items);
}

/* The most ranks are right; or of as many, those furthest on; or nobody is known to be. */
static struct charge charge_of_difference(const struct trouble *trouble)
{
	const struct meeting *meeting = trouble->meeting;
	uint64_t best = 0, best_votes = 0;
	struct charge charge = {.lateness = LATE_FOR_GOOD};
	struct map tallies = {0};

	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct attendee *attendee = &meeting->attendees.items[i];
		const struct collective *collective = trouble_collective(trouble, attendee);
		uint64_t signature = collective ? collective_signature(collective) : 0;
		uint64_t *votes = map_get_or_add(&tallies, signature, 0, sizeof(*votes));

		if (!collective)
			continue;
		*votes += (1ULL << 32) + (attendee_steps(attendee) == meeting->most);
		charge.is_tied = *votes == best_votes || (charge.is_tied && *votes < best_votes);
		best = *votes > best_votes ? signature : best;
		best_votes = MOST(best_votes, *votes);
	}
	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct collective *collective =
			trouble_collective(trouble, &meeting->attendees.items[i]);

		if (collective)
			charge_add(&charge, &meeting->attendees.items[i],
				   collective_signature(collective) != best);
	}
	map_free(&tallies, free);
	return charge;
}

static bool waits_elsewhere(const struct inquest *inquest, const struct attendee *attendee)
{
	return map_get(&inquest->waiting, (uintptr_t)attendee->seat, 0) ||
	       (map_get(&inquest->meetings->open_ended, (uintptr_t)attendee->seat, 0) &&
		attendee_blocked_in(attendee));
}

/* `spares_waiting`: one that waits elsewhere is late only because of that. */
static struct charge charge_of_lateness(const struct inquest *inquest,
					const struct trouble *trouble, bool spares_waiting)
{
	const struct meeting *meeting = trouble->meeting;
	struct charge charge = {0};

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < meeting->attendees.count; i++) {
			const struct attendee *each = &meeting->attendees.items[i];
			bool is_late = attendee_steps(each) == meeting->least;
			bool is_spared =
				(spares_waiting && is_late && waits_elsewhere(inquest, each)) ||
				map_get(&inquest->told, (uintptr_t)each->seat, 0);
			enum lateness lateness =
				!is_late || is_spared ? LATE_NOT
				: spares_waiting      ? lateness_of(each, &trouble->wait)
						      : lateness_in_a_cycle(each, &trouble->wait);

			if (!pass)
				charge.lateness = MOST(charge.lateness, lateness);
			else if (!is_late || (lateness && (lateness == charge.lateness ||
							   lateness >= LATE_TOO_LONG)))
				charge_add(&charge, each, is_late);
		}
	}
	return charge;
}

static void add_finding(struct inquest *inquest, const struct trouble *trouble,
			struct charge *charge, bool is_a_cycle)
{
	struct finding draft = {
		RULE_HANG,
		charge->lateness == LATE_FOR_GOOD || is_a_cycle ? SEVERITY_ERROR : SEVERITY_WARNING,
		.kind = KIND_NONE,
		.device = DEVICE_HOST,
		.amount = {1, 0},
		.key = hash_word(inquest->job->number, inquest->verdicts->findings.list.count),
	};
	struct finding *finding;

	hang_set_site(&draft, trouble, charge);
	if (suppressions_match(&inquest->options->suppressions, &draft)) {
		inquest->verdicts->suppressed++;
		return;
	}
	finding = findings_add(&inquest->verdicts->findings, &draft, false);
	hang_describe(finding, trouble, charge, is_a_cycle);
	finding->blamed = (struct job_ranks){
		inquest->job->number, draft.process->membership.has_other_jobs, charge->blamed};
	finding->waiting = charge->others;
	charge->blamed = charge->others = (struct rank_set){0};
}

static void add_oddity(struct inquest *inquest, const struct trouble *trouble,
		       struct charge *charge)
{
	struct oddity *oddity = roll_add(&inquest->verdicts->roll, "behind", inquest->job, NULL);

	text_add(&oddity->words, "had not got to ");
	hang_describe_awaited(&oddity->words, trouble, charge);
	oddity->seat = charge->attendees.items[0]->seat;
	oddity->ranks = charge->blamed;
	charge->blamed = (struct rank_set){0};
}

/* Frees it. Returns whether it was at least that grave, and so was told. */
static bool press(struct inquest *inquest, const struct trouble *trouble, struct charge charge,
		  enum lateness least, bool is_a_cycle)
{
	bool is_told = charge.attendees.count && charge.lateness >= least;

	for (size_t i = 0; is_told && i < charge.attendees.count; i++)
		map_put(&inquest->told, (uintptr_t)charge.attendees.items[i]->seat, 0, inquest);
	if (is_told && charge.lateness == LATE_SO_FAR)
		add_oddity(inquest, trouble, &charge);
	else if (is_told)
		add_finding(inquest, trouble, &charge, is_a_cycle);
	charge_free(&charge);
	return is_told;
}

static void find_trouble(struct inquest *inquest, const struct meeting *meeting)
{
	struct trouble trouble = {meeting, .difference = meeting_first_difference(meeting)};

	if ((!trouble.difference && meeting->least == meeting->most) ||
	    meeting_may_mislead(meeting))
		return;
	trouble.wait = wait_of(meeting);
	*list_push(&inquest->troubles) = trouble;
	for (size_t i = 0; i < meeting->attendees.count; i++)
		if (trouble.difference ||
		    (trouble.wait.waited_ns >= SECOND &&
		     attendee_steps(&meeting->attendees.items[i]) > meeting->least))
			map_put(&inquest->waiting, (uintptr_t)meeting->attendees.items[i].seat, 0,
				inquest);
}

/* Returns whether it told of any. */
static bool press_late(struct inquest *inquest, enum lateness least, enum suspects suspects)
{
	bool any = false;

	for (size_t i = 0; i < inquest->troubles.count; i++) {
		const struct trouble *trouble = &inquest->troubles.items[i];
		struct charge charge;

		if (trouble->difference)
			continue;
		charge = charge_of_lateness(inquest, trouble, suspects == THOSE_NOT_WAITING);
		if (suspects == A_MINORITY && charge.blamed.count >= charge.others.count)
			charge_free(&charge);
		else
			any |= press(inquest, trouble, charge, least,
				     suspects != THOSE_NOT_WAITING);
	}
	return any;
}

/* Whether each rank that is late anywhere waits somewhere else. */
static bool all_wait_for_each_other(const struct inquest *inquest)
{
	for (size_t i = 0; i < inquest->troubles.count; i++) {
		const struct trouble *trouble = &inquest->troubles.items[i];
		const struct meeting *meeting = trouble->meeting;

		for (size_t j = 0;
		     trouble->wait.waited_ns >= SECOND && j < meeting->attendees.count; j++)
			if (attendee_steps(&meeting->attendees.items[j]) == meeting->least &&
			    !map_get(&inquest->waiting, (uintptr_t)meeting->attendees.items[j].seat,
				     0))
				return false;
	}
	return true;
}

/* A hang spreads from one communicator to the next, and only where it began is anyone to blame. */
static void hold_inquest(struct inquest *inquest)
{
	bool any = false;

	for (size_t i = 0; i < inquest->troubles.count; i++) {
		const struct trouble *trouble = &inquest->troubles.items[i];

		if (trouble->difference)
			any |= press(inquest, trouble, charge_of_difference(trouble), LATE_FOR_GOOD,
				     false);
	}
	any |= press_late(inquest, LATE_TOO_LONG, THOSE_NOT_WAITING);
	if (any || press_late(inquest, LATE_SO_FAR, THOSE_NOT_WAITING) ||
	    !all_wait_for_each_other(inquest))
		return;
	if (!press_late(inquest, LATE_SO_FAR, A_MINORITY))
		press_late(inquest, LATE_SO_FAR, ANY_RANK);
}

void hang_check(struct verdicts *verdicts, const struct check_options *options)
{
	for (size_t i = 0; i < verdicts->roll.jobs.list.count; i++) {
		struct inquest inquest = {verdicts, options,
					  .job = verdicts->roll.jobs.list.items[i]};
		struct meetings meetings = meetings_of(inquest.job);

		inquest.meetings = &meetings;
		for (size_t j = 0; j < meetings.count; j++)
			find_trouble(&inquest, meetings.items[j]);
		hold_inquest(&inquest);
		free(inquest.troubles.items);
		map_free(&inquest.waiting, NULL);
		map_free(&inquest.told, NULL);
		meetings_free(&meetings);
	}
}
