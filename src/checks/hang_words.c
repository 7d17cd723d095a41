#include "checks/hang_words.h"

#define MOST_CHARGES_SHOWN 3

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

static void describe_difference(struct text *out, const struct trouble *trouble,
				const struct charge *charge)
{
	const struct collective *first = trouble_collective(trouble, charge->attendees.items[0]);
	bool are_alike = true;

	for (size_t i = 1; i < charge->attendees.count; i++)
		are_alike &= collective_signature(
				     trouble_collective(trouble, charge->attendees.items[i])) ==
			     collective_signature(first);
	rank_set_text(out, &charge->blamed);
	text_add(out, are_alike ? " entered " : " entered others, such as ");
	describe_collective(out, first);
	text_add(out, are_alike ? " as " : ", as ");
	describe_place(out, trouble, trouble->difference);
	text_add(out, ", where ");
	rank_set_text(out, &charge->others);
	text_add(out, " entered ");
	describe_collective(out, trouble_collective(trouble, charge->other));
}

void hang_describe_awaited(struct text *out, const struct trouble *trouble,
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

/* The one that speaks for those who are not blamed. */
static const struct attendee *witness_of(const struct trouble *trouble, const struct charge *charge)
{
	return trouble->difference ? charge->other : trouble->wait.longest;
}

void hang_set_site(struct finding *finding, const struct trouble *trouble,
		   const struct charge *charge)
{
	const struct attendee *other = witness_of(trouble, charge);
	const struct event *blocked = attendee_blocked_in(other);
	bool has_stack = blocked && actor_of(other, blocked).stack;

	finding->actor = has_stack ? actor_of(other, blocked) : other->communicator->maker;
	finding->label = has_stack ? "waiting at" : "communicator made at";
	finding->model = other->seat->recording->model;
	finding->process = other->process;
	finding->holdings = other->process->holdings;
}

void hang_describe(struct finding *finding, const struct trouble *trouble,
		   const struct charge *charge, bool is_a_cycle)
{
	if (trouble->difference) {
		describe_difference(&finding->message, trouble, charge);
	} else {
		rank_set_text(&finding->message, &charge->blamed);
		text_add(&finding->message, " never arrived at ");
		hang_describe_awaited(&finding->message, trouble, charge);
	}
	for (size_t i = 0; i < charge->attendees.count; i++) {
		const struct attendee *blamed = charge->attendees.items[i];

		if (blamed->process)
			*list_push(&finding->processes) = blamed->process;
		if (i < MOST_CHARGES_SHOWN)
			mention_rank(finding, "blamed", blamed, !i);
	}
	mention_rank(finding, "waiting", witness_of(trouble, charge), false);
	finding_figure(finding, "collective",
		       trouble->difference ? trouble->difference : trouble->meeting->least);
	finding_figure(finding, "waited_ns", trouble->wait.waited_ns);
	advise(finding, trouble, charge, is_a_cycle);
}
