#include "checks/certainty.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/path.h"

/* For the calls that follow from a failure to come in, and for a tuner to try again. */
#define SETTLING SECOND
#define STEADY (10 * SECOND)
#define LONGEST_LOADING (300 * SECOND)
/* A step or a request has more, and the loading of a weight fewer. */
#define LAUNCHES_OF_WORK 4
/* No tuner goes on for longer after a refusal, or has more that are refused. */
#define LAUNCHES_OF_A_TUNER 4
#define REFUSALS_OF_A_TUNER 100
#define NEVER UINT64_MAX

/* A finding that every look has had since `since_ns`. */
struct suspicion {
	uint64_t identity, look, since_ns;
	struct amount amount; /* Then; and how far its process had got. */
	struct moment at;
	bool is_told;
	enum rule rule;
	enum severity severity;
	const struct stack *stack;
};

/* A growth can end as a leak, and a warning as an error. */
static uint64_t identity_of(const struct finding *finding)
{
	struct path path = {0};
	uint64_t site;

	if (finding->rule != RULE_LEAK && finding->rule != RULE_GROWTH)
		return hash_word(finding->key, finding->rule);
	path_expand_stack(&path, finding->actor.stack);
	site = path_hash(&path, finding->in_log ? DETAIL_LEAD : DETAIL_SHOWN);
	path_free(&path);
	return hash_word(site, finding->kind);
}

/* It looks like growth for as long as it lasts: blocks come and are filled, with little work. */
static bool may_be_loading(const struct finding *finding, const struct suspicion *first)
{
	const struct moment *now = &finding->holdings->now;
	uint64_t blocks = finding->amount.count - LEAST(first->amount.count, finding->amount.count);
	uint64_t launches = now->by[BY_LAUNCHES] - first->at.by[BY_LAUNCHES];

	if (finding->kind == KIND_RESIDENT)
		return true;
	if (finding->kind == KIND_TENSOR || finding->pool)
		return launches < LAUNCHES_OF_WORK * blocks;
	/* Only a call can fill a block of the program's own. The ratios leave room for a step's
	 * end. */
	return finding->amount.bytes && 2 * launches < blocks &&
	       2 * (now->by[BY_CALLS] - first->at.by[BY_CALLS]) > 3 * blocks;
}

static uint64_t patience_with_growth(const struct finding *finding, const struct suspicion *first)
{
	struct amount now = finding->amount;

	if (now.count < 2 * first->amount.count &&
	    (!now.bytes || now.bytes < 2 * first->amount.bytes))
		return NEVER;
	return may_be_loading(finding, first) ? LONGEST_LOADING : STEADY;
}

/* A tuner may compile between its tries, so each further refusal starts the wait anew. */
static uint64_t patience_with_refusal(const struct finding *finding, struct suspicion *first,
				      uint64_t now_ns)
{
	uint64_t launches =
		finding->holdings->incidents.launches - finding->incident->launches_before;

	if (launches >= LAUNCHES_OF_A_TUNER || finding->amount.count >= REFUSALS_OF_A_TUNER ||
	    finding->holdings->now.by[BY_LAUNCHES] - first->at.by[BY_LAUNCHES] >=
		    REFUSALS_OF_A_TUNER)
		return SETTLING;
	if (finding->amount.count != first->amount.count)
		first->since_ns = now_ns;
	first->amount = finding->amount;
	return STEADY;
}

/* For how long it must have held. */
static uint64_t patience_with(const struct finding *finding, struct suspicion *first,
			      uint64_t now_ns)
{
	if (finding->process->ended)
		return SETTLING;
	if (finding->severity == SEVERITY_ERROR)
		return finding->rule == RULE_LAUNCH_CONFIG
			       ? patience_with_refusal(finding, first, now_ns)
			       : SETTLING;
	switch (finding->rule) {
	case RULE_GROWTH:
		return patience_with_growth(finding, first);
	case RULE_DEBUG_LOGGING:
		return STEADY;
	case RULE_SEARCH_CLOBBER:
	case RULE_CAPTURE_MISSED:
		return SETTLING;
	default:
		/* Until the process has gone on, it may yet die of it. */
		return finding->incident && finding->holdings->incidents.launches >
						    finding->incident->launches_before
			       ? SETTLING
			       : NEVER;
	}
}

static bool has_become_certain(struct certainty *certainty, const struct finding *finding,
			       uint64_t now_ns)
{
	uint64_t identity = identity_of(finding), patience;
	struct suspicion *suspicion =
		map_get_or_add(&certainty->suspicions, identity, 0, sizeof(*suspicion));

	if (suspicion->is_told)
		return false;
	if (!suspicion->look || suspicion->look + 1 < certainty->looks)
		*suspicion = (struct suspicion){identity, .since_ns = now_ns, finding->amount,
						finding->holdings->now};
	suspicion->look = certainty->looks;
	patience = patience_with(finding, suspicion, now_ns);
	if (now_ns - suspicion->since_ns < patience) {
		certainty->is_waiting |= patience != NEVER;
		return false;
	}
	suspicion->is_told = true;
	suspicion->rule = finding->rule;
	suspicion->severity = finding->severity;
	suspicion->stack = finding->actor.stack;
	*list_push(&certainty->told) = suspicion;
	return true;
}

/* One that has ended will not change, so a long run's many children cost two looks each. */
static bool needs_a_look(struct certainty *certainty, const struct process *process)
{
	uintptr_t ended_at = (uintptr_t)map_get(&certainty->ended_at, (uintptr_t)process, 0);

	if (!process->calls || !process->ended)
		return process->calls;
	if (!ended_at)
		map_put(&certainty->ended_at, (uintptr_t)process, 0, (void *)certainty->looks);
	return !ended_at || ended_at + 1 == certainty->looks;
}

static bool has_news(struct certainty *certainty, const struct model *model)
{
	uint64_t before = certainty->progress;

	certainty->progress = 0;
	for (size_t i = 0; i < model->processes.count; i++)
		certainty->progress += model->processes.items[i]->holdings->now.by[BY_TIME];
	return certainty->progress != before;
}

void certainty_look(struct certainty *certainty, struct verdicts *verdicts,
		    const struct model *model, const struct check_options *options, uint64_t now_ns,
		    size_t most)
{
	struct check_options quick = *options;
	struct findings *findings = &verdicts->findings;
	size_t kept = 0;

	if (!has_news(certainty, model) && !certainty->is_waiting)
		return;
	certainty->looks++;
	certainty->is_waiting = false;
	quick.sites = SITES_BUT_HEAP;
	for (size_t i = 0; i < model->processes.count; i++)
		if (needs_a_look(certainty, model->processes.items[i]))
			checks_run_on(verdicts, model, model->processes.items[i], false, &quick);
	for (size_t i = 0; i < findings->list.count && kept < most; i++) {
		struct finding *finding = findings->list.items[i];

		if (finding->severity != SEVERITY_NOTE && !finding->uncertain &&
		    has_become_certain(certainty, finding, now_ns))
			findings->list.items[kept++] = finding;
	}
	findings->list.count = kept;
	checks_finish(verdicts);
}

bool certainty_has_told(const struct certainty *certainty, const struct finding *finding)
{
	const struct suspicion *told =
		certainty->told.count ? map_get(&certainty->suspicions, identity_of(finding), 0)
				      : NULL;

	return told && told->is_told && told->rule == finding->rule &&
	       told->severity == finding->severity;
}

void certainty_review(const struct certainty *certainty, const struct verdicts *final,
		      void (*retract)(void *context, enum rule rule, const struct stack *stack),
		      void *context)
{
	struct map standing = {0};

	for (size_t i = 0; certainty->told.count && i < final->findings.list.count; i++)
		if (final->findings.list.items[i]->severity != SEVERITY_NOTE)
			map_put(&standing, identity_of(final->findings.list.items[i]), 0,
				&standing);
	for (size_t i = 0; i < certainty->told.count; i++) {
		const struct suspicion *told = certainty->told.items[i];

		if (!map_get(&standing, told->identity, 0))
			retract(context, told->rule, told->stack);
	}
	map_free(&standing, NULL);
}

void certainty_free(struct certainty *certainty)
{
	map_free(&certainty->suspicions, free);
	map_free(&certainty->ended_at, NULL);
	free(certainty->told.items);
}
