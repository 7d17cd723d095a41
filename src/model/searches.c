#include "model/searches.h"

#include <stdlib.h>

#define MAX_SEARCHES 256

#define HANDED "a kernel was handed the buffer in between, and may have rewritten it"
#define UNSEEN "a graph or a kernel ran in between, and may have rewritten it"
#define BATCHED "a batch of writes in between may have rewritten it"
#define ON_HOST "the host can write that memory, and may have done so in between"
#define INTERLEAVED "the two tensors may interleave, and not overlap"
#define STRIDED "strided writes in between may have rewritten it"
#define CAPTURED "the call may have gone into a graph, and the buffer be rewritten before that runs"

struct search {
	struct footprint left; /* What it wrote, less what has been rewritten. */
	uint64_t block;	       /* Where its allocation starts: a kernel may go on from there. */
	struct clobber clobber;
};

static void drop(struct searches *searches, size_t index)
{
	footprint_free(&searches->list.items[index]->left);
	free(searches->list.items[index]);
	list_remove(&searches->list, index);
}

static void write_to(struct searches *searches, const struct footprint *footprint)
{
	for (size_t i = searches->list.count; i--;) {
		struct search *search = searches->list.items[i];

		if (footprint_overlap(&search->left, footprint) &&
		    !footprint_subtract(&search->left, footprint))
			search->clobber.doubt = STRIDED;
		if (!search->left.ranges.count)
			drop(searches, i);
	}
	tunings_write(&searches->tunings, footprint);
}

/* A call is about to add `factor` times what is there to its result. */
static void add_from(struct searches *searches, const struct footprint *footprint,
		     struct actor reader, const char *factor_name, double factor)
{
	for (size_t i = 0; i < searches->list.count; i++) {
		const struct search *search = searches->list.items[i];
		struct clobber clobber = search->clobber;

		clobber.overlap = footprint_overlap(&search->left, footprint);
		if (!clobber.overlap)
			continue;
		clobber.reader = reader;
		clobber.factor_name = factor_name;
		clobber.factor = factor;
		if (!footprint_overlap_is_exact(&search->left, footprint) &&
		    footprint->ranges.items[0].from != clobber.address)
			clobber.doubt = INTERLEAVED;
		if (searches->graphs->captures.count)
			clobber.doubt = CAPTURED;
		holdings_add_clobber(searches->holdings, &clobber);
	}
}

static void begin(struct searches *searches, const struct access *access,
		  struct footprint *footprint)
{
	uint64_t address = footprint->ranges.items[0].from;
	const struct block *block = blocks_around(searches->of_driver, address);
	const struct block *tensor =
		searches->holdings->has_heap ? NULL : blocks_around(searches->of_hooks, address);
	struct search *search;

	write_to(searches, footprint);
	if (searches->list.count == MAX_SEARCHES)
		drop(searches, 0);
	search = *list_push(&searches->list) = memory_zeroed(1, sizeof(*search));
	search->block = tensor ? tensor->value : block ? block->value : address;
	search->clobber = (struct clobber){
		.search = access->actor,
		.device = access->device,
		.address = address,
		.bytes = footprint_size(footprint),
		.guarded = access->event->record->flags & RECORD_GUARDED,
		.doubt = block && api_kinds[block->site->kind].place == PLACE_HOST ? ON_HOST : NULL,
	};
	search->left = *footprint;
	*footprint = (struct footprint){0};
}

static void doubt(struct searches *searches, uint64_t address, const char *reason)
{
	for (size_t i = 0; i < searches->list.count; i++) {
		struct search *search = searches->list.items[i];

		if (address == ANY_ADDRESS ||
		    (address >= search->block && address <= search->clobber.address) ||
		    footprint_spans(&search->left, address))
			search->clobber.doubt = reason;
	}
	tunings_doubt(&searches->tunings, address, reason);
}

static void doubt_each_address(struct searches *searches, const struct value *value)
{
	if (value->cut)
		doubt(searches, ANY_ADDRESS, BATCHED);
	if (value->type && value->type->kind == API_ADDRESS && value->bits)
		doubt(searches, value->bits, BATCHED);
	for (value = value->children; value; value = value->next)
		doubt_each_address(searches, value);
}

static uint64_t address_of(const struct descriptor *pack, int64_t uid)
{
	const struct setting *uids = settings_find(&pack->settings, "unique_ids");
	const struct setting *addresses = settings_find(&pack->settings, "data_pointers");

	for (uint32_t i = 0; uids && addresses && i < LEAST(uids->count, addresses->count); i++)
		if ((int64_t)uids->bits[i] == uid)
			return addresses->bits[i];
	return 0;
}

static void use_operands(struct searches *searches, const struct execution *execution, bool outputs)
{
	const struct work *work = execution->plan->work;

	for (uint32_t i = 0; i < work->operand_count && searches_any(searches); i++) {
		const struct operand *operand = &work->operands[i];
		struct footprint footprint =
			footprint_of_shape(execution->addresses[i], &operand->shape);

		if (!outputs && operand->is_added_to)
			add_from(searches, &footprint, execution->actor, "beta", work->beta);
		if (!outputs && (operand->is_input || operand->is_added_to))
			tunings_read(&searches->tunings, &footprint);
		if (outputs && operand->is_output)
			write_to(searches, &footprint);
		footprint_free(&footprint);
	}
}

/* Returns false where it is not known what the plan does. */
static bool execute(struct searches *searches, const struct access *access)
{
	const struct value *plan = access_operand(access, OPERAND_OWNER);
	const struct value *pack = access_operand(access, OPERAND_VALUE);
	struct execution execution = {plan ? plan->descriptor : NULL, .actor = access->actor,
				      .device = access->device};

	if (!execution.plan || !execution.plan->work || !pack || !pack->descriptor)
		return false;
	for (uint32_t i = 0; i < execution.plan->work->operand_count; i++)
		execution.addresses[i] =
			address_of(pack->descriptor, execution.plan->work->operands[i].uid);
	if (!tunings_continue(&searches->tunings, &execution)) {
		use_operands(searches, &execution, false);
		use_operands(searches, &execution, true);
		tunings_begin(&searches->tunings, &execution);
	}
	return true;
}

static void read_from(struct searches *searches, const struct access *access,
		      const struct footprint *footprint)
{
	const struct value *factor = access_operand(access, OPERAND_FACTOR);
	double scale = factor && factor->form == VALUE_SCALAR
			       ? real_from_bits(factor->bits, factor->type->size)
			       : 0;

	if (scale != 0)
		add_from(searches, footprint, access->actor,
			 access->effect->operands[OPERAND_FACTOR], scale);
	if (scale != 0 || !factor)
		tunings_read(&searches->tunings, footprint);
}

static void apply_to_footprint(struct searches *searches, const struct access *access)
{
	struct footprint footprint = access_footprint(access);

	if (access->effect->action == ACTION_READ)
		read_from(searches, access, &footprint);
	else if (access->effect->action == ACTION_WRITE)
		write_to(searches, &footprint);
	else if (footprint.ranges.count)
		begin(searches, access, &footprint);
	footprint_free(&footprint);
}

static bool is_inside_known_call(const struct searches *searches, const struct event *event)
{
	const struct event *known = event->record->depth
					    ? map_get(&searches->known_calls, event->record->tid, 0)
					    : NULL;

	return known && event->start_ns - known->start_ns - 1 < known->duration_ns;
}

void searches_pass_over(struct searches *searches, const struct event *event)
{
	struct event *known;

	if (!searches_any(searches) && !searches->known_calls.count)
		return;
	known = map_get_or_add(&searches->known_calls, event->record->tid, 0, sizeof(*event));
	known->start_ns = event->start_ns;
	known->duration_ns = event->record->kind == RECORD_OPEN ? INT64_MAX : event->duration_ns;
}

void searches_apply(struct searches *searches, const struct access *access)
{
	struct event event = *access->event;

	if (is_inside_known_call(searches, &event))
		return;
	if (access->effect->action == ACTION_MAY_WRITE)
		doubt_each_address(searches, access->arguments);
	else if (access->effect->action != ACTION_EXECUTE)
		apply_to_footprint(searches, access);
	else if (!execute(searches, access))
		event.duration_ns = 0;
	searches_pass_over(searches, &event);
}

void searches_launch(struct searches *searches, const struct event *event,
		     const struct capture *params)
{
	if (is_inside_known_call(searches, event))
		return;
	if (!params)
		doubt(searches, ANY_ADDRESS, UNSEEN);
	for (size_t at = 0; params && at + 8 <= params->size; at += 8) {
		uint64_t word = api_load(params->bytes + at, 8);

		if (word && word != ANY_ADDRESS)
			doubt(searches, word, HANDED);
	}
}

void searches_forget(struct searches *searches, uint64_t address, uint64_t size)
{
	struct range freed = {address, address + size};

	write_to(searches, &(struct footprint){.ranges = {&freed, 1, 1}});
}

void searches_finish(struct searches *searches)
{
	while (searches->list.count)
		drop(searches, searches->list.count - 1);
	free(searches->list.items);
	searches->list = (__typeof__(searches->list)){0};
	tunings_finish(&searches->tunings);
	map_free(&searches->known_calls, free);
}
