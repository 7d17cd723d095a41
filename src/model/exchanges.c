#include "model/exchanges.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "format/merge.h"
#include "model/model.h"

enum part {
	PART_COMMUNICATOR,
	PART_MADE,
	PART_COUNT,
	PART_DATATYPE,
	PART_ROOT,
	PART_SIZE,
	PART_RANK,
	PART_UNIQUE_ID,
	PART_COLOR,
	PART_EXCLUDED,
	PARTS,
};

/* By the names of parameters. Where a function has no "newcomm", its "comm" may be the one made. */
static const struct {
	const char *name;
	enum part part;
} parts[] = {
	{"comm", PART_COMMUNICATOR},
	{"newcomm", PART_MADE},
	{"count", PART_COUNT},
	{"sendcount", PART_COUNT},
	{"recvcount", PART_COUNT},
	{"datatype", PART_DATATYPE},
	{"root", PART_ROOT},
	{"nranks", PART_SIZE},
	{"rank", PART_RANK},
	{"myrank", PART_RANK},
	{"commId", PART_UNIQUE_ID},
	{"color", PART_COLOR},
	{"excludeRanksList", PART_EXCLUDED},
};

struct seen {
	const struct api_tables *api;
	const struct event *event;
	const struct plan *plan;
	struct actor actor;
	struct process *process;
	struct communicator *communicator; /* That it was given. */
};

struct action {
	const char *function;
	void (*replay)(const struct seen *seen);
	const char *same_as;
};

struct plan {
	const struct action *action;		 /* Or NULL. */
	const struct api_member *members[PARTS]; /* Or NULL. */
};

struct exchanges {
	struct model *model;
	struct merge *merge;
	struct map plans; /* By function. */
	bool is_past_last_mark;
};

static const uint8_t *bytes_of(const struct seen *seen, enum part part)
{
	return (const uint8_t *)seen->event->record->payload + seen->plan->members[part]->offset;
}

static uint64_t number_of(const struct seen *seen, enum part part)
{
	const struct api_member *member = seen->plan->members[part];

	return member ? api_load(bytes_of(seen, part), seen->api->types[member->type].size) : 0;
}

static const struct capture *target_of(const struct seen *seen, enum part part)
{
	const struct api_member *member = seen->plan->members[part];

	return member && seen->event->record->kind == RECORD_CALL
		       ? record_capture(seen->api, seen->event->record, member - seen->api->members,
					0)
		       : NULL;
}

/* Its name has its bits, as in ncclFloat8e4m3. */
static uint64_t size_of_datatype(const char *name)
{
	while (name && *name && !isdigit((unsigned char)*name))
		name++;
	return name && *name ? strtoul(name, NULL, 10) / 8 : 1;
}

static void enter(const struct seen *seen)
{
	const struct api_member *datatype = seen->plan->members[PART_DATATYPE];
	const struct action *action = seen->plan->action;
	struct collective collective = {
		seen->actor,
		action->same_as ? action->same_as : action->function,
		datatype ? api_constant_name(seen->api, &seen->api->types[datatype->type],
					     number_of(seen, PART_DATATYPE))
			 : NULL,
		number_of(seen, PART_COUNT),
		.root = seen->plan->members[PART_ROOT] ? (int)number_of(seen, PART_ROOT) : -1,
		seen->event->start_ns,
	};

	collective.bytes = collective.count * size_of_datatype(collective.datatype);
	seen->process->communicators.last_call = seen->actor.call;
	/* NCCL drops an empty one, and waits for nobody. */
	if (seen->communicator && (collective.count || !datatype))
		communicator_enter(seen->communicator, &collective);
}

static void note(const struct seen *seen)
{
	seen->process->communicators.last_call = seen->actor.call;
}

static void make(const struct seen *seen, struct communicator made)
{
	const struct capture *handle =
		target_of(seen, seen->plan->members[PART_MADE] ? PART_MADE : PART_COMMUNICATOR);

	made.handle = handle && handle->size >= 8 ? api_load(handle->bytes, 8) : 0;
	made.maker = seen->actor;
	made.made_ns = seen->event->start_ns;
	made.joined_ns = made.handle ? made.made_ns + seen->event->duration_ns : 0;
	made.state = made.handle ? COMMUNICATOR_OPEN : COMMUNICATOR_JOINING;
	if (made.handle || (made.size && seen->event->record->kind == RECORD_OPEN))
		communicators_add(&seen->process->communicators, &made);
}

static void join(const struct seen *seen)
{
	const struct api_member *id = seen->plan->members[PART_UNIQUE_ID];
	struct communicator made = {.lacks_unique_id = !id,
				    .size = number_of(seen, PART_SIZE),
				    .rank = number_of(seen, PART_RANK)};

	if (made.rank >= made.size || made.size > RANK_LIMIT)
		return;
	made.origin = id ? hash_bytes(made.size, bytes_of(seen, PART_UNIQUE_ID),
				      seen->api->types[id->type].size)
			 : made.size;
	make(seen, made);
	process_rank_by_nccl(seen->process);
}

/* One whose parent cannot be matched across ranks cannot be either. */
static void make_child(const struct seen *seen, uint64_t which)
{
	const struct communicator *parent = seen->communicator;
	bool is_of_world = parent->size == seen->process->rank.size || !seen->process->rank.size;

	if (!parent->lacks_unique_id || is_of_world)
		make(seen, (struct communicator){
				   .origin = hash_word(hash_word(parent->origin, parent->ordinal),
						       which)});
}

static void split(const struct seen *seen)
{
	enter(seen);
	if (seen->communicator)
		make_child(seen,
			   hash_word(++seen->communicator->splits, number_of(seen, PART_COLOR)));
}

/* The ranks that are left out do not call it, and the others may have given up on them. */
static void shrink(const struct seen *seen)
{
	const struct capture *excluded = target_of(seen, PART_EXCLUDED);
	uint64_t sum = 0;

	if (!seen->communicator)
		return;
	for (size_t at = 0; excluded && at + 4 <= excluded->size; at += 4)
		sum += hash_word(0, api_load(excluded->bytes + at, 4));
	make_child(seen, hash_word(~++seen->communicator->shrinks, sum));
}

static void leave(const struct seen *seen, enum communicator_state state, bool is_gone)
{
	if (seen->communicator)
		communicators_leave(&seen->process->communicators, seen->communicator, state,
				    seen->event->start_ns, is_gone);
}

static void finalize(const struct seen *seen)
{
	leave(seen, COMMUNICATOR_CLOSED, false);
}

static void destroy(const struct seen *seen)
{
	leave(seen, COMMUNICATOR_CLOSED, true);
}

static void revoke_it(const struct seen *seen)
{
	leave(seen, COMMUNICATOR_ABORTED, false);
}

static void abort_it(const struct seen *seen)
{
	leave(seen, COMMUNICATOR_ABORTED, true);
}

static const struct action actions[] = {
	{"ncclAllGather", .replay = enter},
	{"ncclAllReduce", .replay = enter},
	{"ncclAlltoAll", .replay = enter},
	{"ncclBcast", enter, "ncclBroadcast"},
	{"ncclBroadcast", .replay = enter},
	{"ncclGather", .replay = enter},
	{"ncclReduce", .replay = enter},
	{"ncclReduceScatter", .replay = enter},
	{"ncclScatter", .replay = enter},
	{"ncclSend", .replay = note},
	{"ncclRecv", .replay = note},
	{"ncclCommInitRank", .replay = join},
	{"ncclCommInitRankConfig", .replay = join},
	{"ncclCommInitRankScalable", .replay = join},
	{"ncclCommSplit", .replay = split},
	{"ncclCommShrink", .replay = shrink},
	{"ncclCommFinalize", .replay = finalize},
	{"ncclCommDestroy", .replay = destroy},
	{"ncclCommRevoke", .replay = revoke_it},
	{"ncclCommAbort", .replay = abort_it},
};

static const struct plan *plan_of(struct exchanges *exchanges, uint32_t row)
{
	const struct api_tables *api = exchanges->model->api;
	const struct api_function *function = &api->functions[row];
	struct plan *plan = map_get(&exchanges->plans, row, 0);

	if (likely(plan))
		return plan;
	plan = map_get_or_add(&exchanges->plans, row, 0, sizeof(*plan));
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(actions[i].function, api_function_name(api, row)))
			plan->action = &actions[i];
	for (uint32_t i = 0; i < function->param_count; i++) {
		const struct api_member *member = &api->members[function->first_param + i];

		for (size_t j = 0; j < ARRAY_SIZE(parts); j++)
			if (!strcmp(parts[j].name, api_text(api, member->name)))
				plan->members[parts[j].part] = member;
	}
	return plan;
}

static void replay(void *context, const struct event *event, size_t one)
{
	struct exchanges *exchanges = context;
	const struct model *model = exchanges->model;
	const struct record *record = event->record;
	struct seen seen = {model->api, event,
			    .process = map_get(&model->processes_by_image, event->image, 0)};

	(void)one;
	/* Past the last mark, one thread's calls may be there without another's earlier ones. */
	if (record->kind == RECORD_MARK || !seen.process ||
	    (exchanges->is_past_last_mark && !seen.process->ended && record->kind != RECORD_OPEN))
		return;
	seen.plan = plan_of(exchanges, record->function);
	seen.actor = (struct actor){api_function_name(model->api, record->function),
				    stacks_find(&model->stacks, record_stack(record))};
	seen.communicator = communicators_find(&seen.process->communicators,
					       number_of(&seen, PART_COMMUNICATOR));
	seen.plan->action->replay(&seen);
}

void exchanges_add(struct exchanges *exchanges, const struct event *event)
{
	const struct record *record = event->record;

	if (record->kind == RECORD_MARK) {
		event_send(merge_sink(exchanges->merge), event);
		return;
	}
	/* ncclBcast calls ncclBroadcast. */
	if (!record->depth && !(record->flags & RECORD_OWN) &&
	    plan_of(exchanges, record->function)->action &&
	    (record->kind == RECORD_OPEN ||
	     !api_result_failed(&exchanges->model->api->functions[record->function],
				record->result)))
		merge_add(exchanges->merge, event, event->start_ns);
}

void exchanges_show_waiting(const struct exchanges *exchanges, struct event_sink to)
{
	merge_show(exchanges->merge, to);
}

uint32_t exchanges_library(const struct api_tables *api)
{
	uint32_t library = 0;

	while (library < api->library_count && strcmp(api_library_name(api, library), "nccl") != 0)
		library++;
	return library;
}

struct exchanges *exchanges_create(struct model *model)
{
	struct exchanges *exchanges = memory_zeroed(1, sizeof(*exchanges));

	exchanges->model = model;
	exchanges->merge = merge_create((struct event_sink){replay, exchanges});
	return exchanges;
}

void exchanges_finish(struct exchanges *exchanges)
{
	exchanges->is_past_last_mark = !exchanges->model->finished;
	merge_finish(exchanges->merge);
}

void exchanges_destroy(struct exchanges *exchanges)
{
	if (!exchanges)
		return;
	merge_destroy(exchanges->merge);
	map_free(&exchanges->plans, free);
	free(exchanges);
}
