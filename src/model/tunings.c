#include "model/tunings.h"

#include <stdlib.h>

#include "base/hash.h"

#define MAX_TUNINGS 16
#define MAX_SEEN 64
#define UNUSED "nothing was seen to use it, so it may be a scratch output"

struct seen {
	uint64_t items[MAX_SEEN];
	uint32_t count;
};

struct tuning {
	uint64_t key; /* Of the graph and all its addresses. */
	uint64_t addresses[SETTING_MAX_ELEMENTS];
	struct footprint output;
	struct seen plans, stacks;
	uint64_t last_plan;
	bool winner_ran;
	struct clobber clobber;
};

/* Returns whether it is new. */
static bool see(struct seen *seen, uint64_t item)
{
	for (uint32_t i = 0; i < seen->count; i++)
		if (seen->items[i] == item)
			return false;
	if (seen->count < MAX_SEEN)
		seen->items[seen->count++] = item;
	return true;
}

static uint64_t key_of(const struct execution *execution)
{
	return hash_bytes(execution->plan->work->identity, execution->addresses,
			  sizeof(execution->addresses));
}

static void end(struct tunings *tunings, size_t index, bool harmed, const char *doubt)
{
	struct tuning *tuning = tunings->list.items[index];

	tuning->clobber.plans = tuning->plans.count;
	tuning->clobber.doubt = tuning->winner_ran ? NULL : doubt;
	if (harmed && tuning->plans.count > 1)
		holdings_add_clobber(tunings->holdings, &tuning->clobber);
	footprint_free(&tuning->output);
	free(tuning);
	list_remove(&tunings->list, index);
}

bool tunings_continue(struct tunings *tunings, const struct execution *execution)
{
	uint64_t plan = execution->plan->identity,
		 key = tunings->list.count ? key_of(execution) : 0;

	for (size_t i = 0; i < tunings->list.count; i++) {
		struct tuning *tuning = tunings->list.items[i];

		if (tuning->key != key)
			continue;
		/* A timing loop runs several plans from one place, and the winner runs from
		 * another. */
		if (see(&tuning->stacks, (uintptr_t)execution->actor.stack))
			tuning->winner_ran = tuning->plans.count > 1;
		else if (plan != tuning->last_plan)
			tuning->winner_ran = false;
		see(&tuning->plans, tuning->last_plan = plan);
		tuning->clobber.reader = execution->actor;
		return true;
	}
	return false;
}

static bool is_also_an_input(const struct execution *execution, uint32_t output)
{
	const struct work *work = execution->plan->work;

	for (uint32_t i = 0; i < work->operand_count; i++)
		if (work->operands[i].is_input &&
		    execution->addresses[i] == execution->addresses[output])
			return true;
	return false;
}

void tunings_begin(struct tunings *tunings, const struct execution *execution)
{
	const struct work *work = execution->plan->work;
	struct tuning *tuning;
	uint32_t at = 0;

	while (at < work->operand_count &&
	       !(work->operands[at].is_output && execution->addresses[at] &&
		 (work->operands[at].is_added_to || is_also_an_input(execution, at))))
		at++;
	if (at == work->operand_count)
		return;
	if (tunings->list.count == MAX_TUNINGS)
		end(tunings, 0, true, UNUSED);
	tuning = *list_push(&tunings->list) = memory_zeroed(1, sizeof(*tuning));
	tuning->key = key_of(execution);
	memcpy(tuning->addresses, execution->addresses, sizeof(tuning->addresses));
	tuning->output = footprint_of_shape(execution->addresses[at], &work->operands[at].shape);
	see(&tuning->plans, tuning->last_plan = execution->plan->identity);
	see(&tuning->stacks, (uintptr_t)execution->actor.stack);
	tuning->clobber = (struct clobber){
		.search = execution->actor,
		.device = execution->device,
		.address = execution->addresses[at],
		.bytes = footprint_size(&tuning->output),
		.overlap = footprint_size(&tuning->output),
		.factor_name = work->operands[at].is_added_to ? "beta" : NULL,
		.factor = work->beta,
	};
}

void tunings_read(struct tunings *tunings, const struct footprint *footprint)
{
	for (size_t i = tunings->list.count; i--;)
		if (tunings->list.items[i]->plans.count > 1 &&
		    footprint_overlap(&tunings->list.items[i]->output, footprint))
			end(tunings, i, true, NULL);
}

/* With new inputs, the next plan is the next term of a sum. */
static bool renews_input(const struct tuning *tuning, const struct footprint *footprint)
{
	for (size_t i = 0; tuning->plans.count == 1 && i < ARRAY_SIZE(tuning->addresses); i++)
		if (tuning->addresses[i] && footprint_spans(footprint, tuning->addresses[i]))
			return true;
	return false;
}

void tunings_write(struct tunings *tunings, const struct footprint *footprint)
{
	for (size_t i = tunings->list.count; i--;)
		if (footprint_overlap(&tunings->list.items[i]->output, footprint) ||
		    renews_input(tunings->list.items[i], footprint))
			end(tunings, i, false, NULL);
}

void tunings_doubt(struct tunings *tunings, uint64_t address, const char *reason)
{
	struct range byte = {address, address + 1};

	for (size_t i = tunings->list.count; i--;)
		if (address == ANY_ADDRESS ||
		    footprint_spans(&tunings->list.items[i]->output, address) ||
		    renews_input(tunings->list.items[i],
				 &(struct footprint){.ranges = {&byte, 1, 1}}))
			end(tunings, i, true, reason);
}

void tunings_finish(struct tunings *tunings)
{
	while (tunings->list.count)
		end(tunings, 0, true, UNUSED);
	free(tunings->list.items);
	*tunings = (struct tunings){.holdings = tunings->holdings};
}
