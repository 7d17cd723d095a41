/* hang: a rank never entered a collective that the others did, or entered another in its place. */
#include "checks/hang.h"

#include <stdlib.h>

#include "base/hash.h"
#include "checks/lateness.h"

#define MOST_CHARGES_SHOWN 3

/* What is wrong in one communicator. */
struct trouble {
	const struct meeting *meeting;
	uint64_t difference; /* The number of the collective; or 0, where ranks are only late. */
	struct waiting wait;
};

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

/* Who is blamed for a trouble. */
struct charge {
	struct rank_set blamed, others;
	LIST(const struct attendee *) attendees; /* The blamed. */
	const struct attendee *other;
	enum lateness lateness;
	bool is_tied;
};

static void describe_collective(struct text *out, const struct collective *collective)
{
	text_add(out, collective->actor.call);
	if (collective->datatype) {
		text_add(out, " of ");
		text_grouped(out, collective->count);
		text_format(out, " %s", collective->datatype);
	}
	if (collective->root >= 0)
		text_format(out, " with root %d", collective->root);
}

static void describe_place(struct text *out, const struct trouble *trouble, uint64_t number)
{
	const struct meeting *meeting = trouble->meeting;
	uint32_t size = meeting->attendees.items[0].communicator->size;

	text_add(out, "collective ");
	text_grouped(out, number);
	text_format(out, " of a communicator of %zu ranks", size ? size : meeting->attendees.count);
}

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

static const struct collective *collective_of(const struct trouble *trouble,
					      const struct attendee *attendee)
{
	return communicator_collective(attendee->communicator, trouble->difference);
}

/* The most ranks are right; or of as many, those that have got furthest; or nobody is known to be.
 */
static struct charge charge_of_difference(const struct trouble *trouble)
{
	const struct meeting *meeting = trouble->meeting;
	uint64_t best = 0, best_votes = 0;
	struct charge charge = {.lateness = LATE_FOR_GOOD};
	struct map tallies = {0};

	for (size_t i = 0; i < meeting->attendees.count; i++) {
		const struct attendee *attendee = &meeting->attendees.items[i];
		const struct collective *collective = collective_of(trouble, attendee);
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
			collective_of(trouble, &meeting->attendees.items[i]);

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

static void describe_difference(struct text *out, const struct trouble *trouble,
				const struct charge *charge)
{
	const struct collective *first = collective_of(trouble, charge->attendees.items[0]);
	bool are_alike = true;

	for (size_t i = 1; i < charge->attendees.count; i++)
		are_alike &=
			collective_signature(collective_of(trouble, charge->attendees.items[i])) ==
			collective_signature(first);
	rank_set_text(out, &charge->blamed);
	text_add(out, are_alike ? " entered " : " entered others, such as ");
	describe_collective(out, first);
	text_add(out, are_alike ? " as " : ", as ");
	describe_place(out, trouble, trouble->difference);
	text_add(out, ", where ");
	rank_set_text(out, &charge->others);
	text_add(out, " entered ");
	describe_collective(out, collective_of(trouble, charge->other));
}

static void describe_awaited(struct text *out, const struct trouble *trouble,
			     const struct charge *charge)
{
	const struct waiting *wait = &trouble->wait;

	if (trouble->meeting->is_joining)
		text_add(out, wait->longest->communicator->maker.call);
	else
		describe_place(out, trouble, trouble->meeting->least);
	if (!trouble->meeting->is_joining && wait->collective) {
		text_add(out, " (");
		describe_collective(out, wait->collective);
		text_char(out, ')');
	}
	text_add(out, ", which ");
	rank_set_text(out, &charge->others);
	text_add(out, " entered");
	if (wait->waited_ns < SECOND)
		return;
	text_char(out, ' ');
	text_duration(out, wait->waited_ns);
	text_add(out, wait->gave_up   ? " before giving up"
		      : wait->goes_on ? " ago"
				      : " before the end");
}

static struct actor actor_of(const struct attendee *attendee, const struct event *call)
{
	const struct model *model = attendee->seat->recording->model;

	return (struct actor){api_function_name(model->api, call->record->function),
			      stacks_find(&model->stacks, record_stack(call->record))};
}

static void describe_fate(struct text *out, const struct attendee *attendee)
{
	const struct communicator *communicator = attendee->communicator;
	const struct process *process = attendee->process;

	if (communicator && communicator->state >= COMMUNICATOR_CLOSED)
		text_add(out, communicator->state == COMMUNICATOR_CLOSED
				      ? "; it destroyed the communicator"
				      : "; it aborted the communicator");
	if (process && process->ended && process->ending == ENDING_EXITED)
		text_format(out, "; it exited with %d", process->status);
	else if (process && process_died(process))
		text_add(out, "; a signal ended it");
}

/* "rank 5 had entered 3 collectives there, the last ...; it was in cuStreamSynchronize for 9 s" */
static void mention_rank(struct finding *finding, const char *role, const struct attendee *attendee,
			 bool with_stack)
{
	const struct communicator *communicator = attendee->communicator;
	const struct event *blocked = attendee_blocked_in(attendee);
	struct actor actor = blocked ? actor_of(attendee, blocked) : (struct actor){0};
	const char *last_call =
		attendee->process ? attendee->process->communicators.last_call : NULL;
	struct text *out = &finding_mention(finding, role,
					    with_stack && actor.stack ? "blocked at" : NULL, actor)
				    ->detail;

	text_format(out, "rank %u ", attendee->seat->rank.number);
	if (communicator) {
		text_add(out, "had entered ");
		text_count(out, communicator->collectives, "collective", "collectives");
		text_add(out, " there");
	} else {
		text_add(out, attendee->process ? "had not joined" : "had not used CUDA");
	}
	if (last_call)
		text_format(out, "; its last NCCL operation was %s", last_call);
	if (blocked) {
		text_format(out, "; it was in %s for ", actor.call);
		text_duration(out, attendee_until_ns(attendee) -
					   LEAST(blocked->start_ns, attendee_until_ns(attendee)));
	}
	describe_fate(out, attendee);
}

static void advise(struct finding *finding, const struct trouble *trouble,
		   const struct charge *charge, bool is_a_cycle)
{
	struct text *out = &finding->advice;

	if (is_a_cycle)
		text_add(out,
			 "these ranks wait for each other in different communicators: have every "
			 "rank use them in the same order");
	else if (trouble->meeting->is_joining)
		text_add(out, "have every rank make the communicator, from the same unique id");
	else
		text_add(out,
			 "have every rank enter the same collectives, with the same sizes, in the "
			 "same order\nlook for a branch, an early exit or an exception that only "
			 "some ranks take, and for data of uneven length");
	if (charge->lateness == LATE_TOO_LONG && !is_a_cycle)
		text_add(
			out,
			"\nif that rank was only busy on the host, as with a checkpoint, nothing is wrong");
	if (charge->is_tied)
		text_add(out, "\nas many ranks are on each side, so either may be the wrong one");
}

/* Where the others wait; or else where the communicator was made. */
static void set_site(struct finding *finding, const struct attendee *other)
{
	const struct event *blocked = attendee_blocked_in(other);
	bool has_stack = blocked && actor_of(other, blocked).stack;

	finding->actor = has_stack ? actor_of(other, blocked) : other->communicator->maker;
	finding->label = has_stack ? "waiting at" : "communicator made at";
	finding->model = other->seat->recording->model;
	finding->process = other->process;
	finding->holdings = other->process->holdings;
}

static void add_finding(struct inquest *inquest, const struct trouble *trouble,
			struct charge *charge, bool is_a_cycle)
{
	const struct attendee *other = trouble->difference ? charge->other : trouble->wait.longest;
	struct finding draft = {
		RULE_HANG,
		charge->lateness == LATE_FOR_GOOD || is_a_cycle ? SEVERITY_ERROR : SEVERITY_WARNING,
		.kind = KIND_NONE,
		.device = DEVICE_HOST,
		.amount = {1, 0},
		.key = hash_word(inquest->job->number, inquest->verdicts->findings.list.count),
	};
	struct finding *finding;

	set_site(&draft, other);
	if (suppressions_match(&inquest->options->suppressions, &draft)) {
		inquest->verdicts->suppressed++;
		return;
	}
	finding = findings_add(&inquest->verdicts->findings, &draft, false);
	if (trouble->difference) {
		describe_difference(&finding->message, trouble, charge);
	} else {
		rank_set_text(&finding->message, &charge->blamed);
		text_add(&finding->message, " never arrived at ");
		describe_awaited(&finding->message, trouble, charge);
	}
	for (size_t i = 0; i < charge->attendees.count; i++) {
		const struct attendee *blamed = charge->attendees.items[i];

		if (blamed->process)
			*list_push(&finding->processes) = blamed->process;
		if (i < MOST_CHARGES_SHOWN)
			mention_rank(finding, "blamed", blamed, !i);
	}
	mention_rank(finding, "waiting", other, false);
	finding_figure(finding, "collective",
		       trouble->difference ? trouble->difference : trouble->meeting->least);
	finding_figure(finding, "waited_ns", trouble->wait.waited_ns);
	advise(finding, trouble, charge, is_a_cycle);
	finding->blamed = (struct job_ranks){
		inquest->job->number, other->process->membership.has_other_jobs, charge->blamed};
	finding->waiting = charge->others;
	charge->blamed = charge->others = (struct rank_set){0};
}

static void add_oddity(struct inquest *inquest, const struct trouble *trouble,
		       struct charge *charge)
{
	struct oddity *oddity = roll_add(&inquest->verdicts->roll, "behind", inquest->job, NULL);

	text_add(&oddity->words, "had not got to ");
	describe_awaited(&oddity->words, trouble, charge);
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
