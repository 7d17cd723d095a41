#include "model/model.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/carry/carry.h"
#include "model/exchanges.h"
#include "model/ledger.h"
#include "model/limits.h"

#define MAX_NOTES 1000
#define MAX_MARK_NAMES 100
#define MAX_MARKS_CARRIED 4096

struct model *model_create(const struct api_tables *api, struct observer observer)
{
	struct model *model = memory_zeroed(1, sizeof(*model));

	model->api = api;
	model->observer = observer;
	model->nccl = exchanges_library(api);
	model->tallies = memory_zeroed(api->function_count, sizeof(*model->tallies));
	if (observer.call)
		model->values = memory_zeroed(1, sizeof(*model->values));
	return model;
}

void model_keep_holdings(struct model *model, struct scope scope)
{
	model->scope = scope;
	model->ledger = ledger_create(model->api, &model->stacks, scope.since_ns);
	ledger_want_span(model->ledger, scope.between);
}

/* Made on first mention: in a damaged file, its PROCESS record may be lost. */
static NEVER_INLINE struct process *find_process(struct model *model, uint32_t image)
{
	struct process *process = map_get(&model->processes_by_image, image, 0);

	if (!process) {
		process = memory_zeroed(1, sizeof(*process));
		if (model->ledger)
			process->holdings = ledger_holdings(model->ledger, image);
		map_put(&model->processes_by_image, image, 0, process);
		*list_push(&model->processes) = process;
	}
	model->last_image = image;
	model->last_process = process;
	return process;
}

static inline struct process *process_of(struct model *model, const struct event *event)
{
	return likely(model->last_process && event->image == model->last_image)
		       ? model->last_process
		       : find_process(model, event->image);
}

static void find_types(struct model *model, const struct process *process)
{
	for (size_t i = 0; i < model->values->count; i++) {
		struct value *value = &model->values->nodes[i];

		if (value->form == VALUE_PARAMS && value->kernel)
			value->typed = layouts_of_launched(&model->layouts, value->kernel,
							   process_code_of(process, value->kernel));
	}
}

static void observe_call(struct model *model, const struct event *event, enum call_state state)
{
	struct process *process = process_of(model, event);
	struct call call = {event,   &model->api->functions[event->record->function],
			    process, state,
			    NULL,    stacks_find(&model->stacks, record_stack(event->record))};

	if (!model->observer.call)
		return;
	values_decode(model->values, model->api, event->record);
	process_name_values(process, model->api, model->values, event,
			    state == CALL_RETURNED && !event->record->result &&
				    !(event->record->flags & RECORD_OWN));
	if (model->layouts.launched.count)
		find_types(model, process);
	call.arguments = model->values->nodes;
	model->observer.call(model->observer.context, &call);
}

struct failure *model_failure(struct model *model, uint32_t function, int32_t result)
{
	struct failure *failure = map_get(&model->failures_by_result, function, (uint32_t)result);

	if (!failure) {
		failure = *list_push(&model->failures) = memory_zeroed(1, sizeof(*failure));
		*failure = (struct failure){function, result, .first_ns = UINT64_MAX};
		map_put(&model->failures_by_result, function, (uint32_t)result, failure);
	}
	return failure;
}

static void count_failure(struct model *model, const struct event *event)
{
	const struct record *record = event->record;
	struct failure *failure = model_failure(model, record->function, record->result);

	failure->count++;
	failure->injected += !!(record->flags & RECORD_INJECTED);
	model->tallies[record->function].failed++;
	if (event->start_ns < failure->first_ns) {
		failure->first_ns = event->start_ns;
		failure->first_pid = process_of(model, event)->pid;
		failure->first_stack = stacks_find(&model->stacks, record_stack(record));
	}
}

static struct open_call take_open_call(struct model *model, size_t index)
{
	struct open_call taken = model->open.items[index];

	list_remove(&model->open, index);
	return taken;
}

static void close_call(struct model *model, const struct event *event, bool vanished)
{
	for (size_t i = 0; i < model->open.count; i++) {
		const struct event *open = &model->open.items[i].event;
		struct open_call closed;

		if (open->image != event->image || open->record->tid != event->record->tid ||
		    open->record->depth != event->record->depth)
			continue;
		closed = take_open_call(model, i);
		closed.event.duration_ns =
			event->start_ns - LEAST(closed.event.start_ns, event->start_ns);
		if (vanished)
			observe_call(model, &closed.event, CALL_VANISHED);
		free((void *)closed.event.record);
		return;
	}
}

static void note_poll(struct model *model, const struct event *event, uint32_t function)
{
	struct last_calls *last = &process_of(model, event)->last_calls;

	last->polled = function;
	last->polled_ns = event->start_ns;
}

static inline void take_if_of_nccl(struct model *model, const struct event *event)
{
	if (likely(model->api->functions[event->record->function].library != model->nccl))
		return;
	if (!model->exchanges)
		model->exchanges = exchanges_create(model);
	exchanges_add(model->exchanges, event);
}

void model_take_if_of_nccl(struct model *model, const struct event *call)
{
	take_if_of_nccl(model, call);
}

static inline void take_call(struct model *model, const struct event *event)
{
	const struct record *record = event->record;
	struct tally *tally = &model->tallies[record->function];

	if (unlikely(record->flags & RECORD_RESUMED))
		close_call(model, event, false);
	if (unlikely(record->flags & RECORD_OWN)) {
		model->own_calls++;
	} else {
		tally->calls++;
		tally->time_ns += event->duration_ns;
		process_count_call(process_of(model, event), event);
		take_if_of_nccl(model, event);
		if (unlikely(api_result_failed(&model->api->functions[record->function],
					       record->result)))
			count_failure(model, event);
		else if (unlikely(record->result) &&
			 model->api->functions[record->function].flags & API_POLL)
			note_poll(model, event, record->function);
	}
	if (model->observer.call)
		observe_call(model, event, CALL_RETURNED);
}

static void take_open(struct model *model, const struct event *event)
{
	struct open_call open = {process_of(model, event), *event};

	close_call(model, event, true);
	if (model->open.count == MAX_OPEN_CALLS)
		close_call(model,
			   &(struct event){model->open.items->event.record, event->start_ns,
					   .image = model->open.items->event.image},
			   true);
	open.event.record = memory_copy(event->record, record_size(event->record));
	*list_push(&model->open) = open;
	if (model->ledger)
		ledger_add_blocked(model->ledger, event);
	observe_call(model, event, CALL_BLOCKED);
}

/* Of one process, or with NULL of all. */
static void leave_unfinished(struct model *model, const struct process *process)
{
	for (size_t i = 0; i < model->open.count;) {
		struct open_call open;

		if (process && model->open.items[i].process != process) {
			i++;
			continue;
		}
		open = take_open_call(model, i);
		*list_push(&model->unfinished) = open;
		take_if_of_nccl(model, &open.event);
		if (!(open.event.record->flags & RECORD_OWN)) {
			model->tallies[open.event.record->function].calls++;
			process_of(model, &open.event)->calls++;
		}
		if (model->ledger)
			ledger_add(model->ledger, &open.event);
		observe_call(model, &open.event, CALL_UNFINISHED);
	}
}

static void take_closed(struct model *model, const struct event *event)
{
	close_call(model, event, true);
}

static void take_kernel(struct model *model, const struct event *event)
{
	if (model->observer.call)
		process_define_kernel(process_of(model, event), event->record);
	if (model->ledger)
		last_calls_define_kernel(&process_of(model, event)->last_calls, event);
}

static void take_thread_end(struct model *model, const struct event *event)
{
	if (model->ledger)
		last_calls_end_thread(&process_of(model, event)->last_calls, event);
}

static void add_text(struct remarks *remarks, const struct record *record, const char *text,
		     size_t length, size_t limit)
{
	for (size_t i = 0; i < remarks->list.count; i++) {
		struct remark *remark = &remarks->list.items[i];

		if (remark->kind == record->result && !strncmp(remark->text, text, length) &&
		    !remark->text[length]) {
			remark->count++;
			return;
		}
	}
	if (remarks->list.count < limit)
		*list_push(&remarks->list) = (struct remark){record->function, record->result,
							     memory_string(text, length), 1};
	else
		remarks->left_out++;
}

static void add_remark(struct remarks *remarks, const struct record *record, size_t limit)
{
	add_text(remarks, record, (const char *)record->payload, record_line_length(record), limit);
}

static void take_range(struct model *model, const struct event *event)
{
	const char *name = record_second_string(event->record);

	process_of(model, event)->has_ranges = true;
	if (event->record->function == RANGE_MARK && model->carried.marks.count < MAX_MARKS_CARRIED)
		map_put(&model->carried.marks, hash_string(0, name), 0, model);
	if (model->scope.between.from && event->record->function == RANGE_MARK)
		add_text(&model->marks, event->record, name, strlen(name), MAX_MARK_NAMES);
}

static void take_log(struct model *model, const struct event *event)
{
	add_remark(event->record->function ? &model->library_log : &model->log, event->record,
		   MODEL_MAX_LOG_LINES);
}

static void take_log_switch(struct model *model, const struct event *event)
{
	verbose_logs_switch(&process_of(model, event)->logs, model->api, &model->stacks, event);
}

static void take_logged(struct model *model, const struct event *event)
{
	verbose_logs_count(&process_of(model, event)->logs, model->api, event);
}

static void take_loaded(struct model *model, const struct event *event)
{
	if (model->observer.call)
		process_load_code(process_of(model, event), (const void *)event->record->payload);
}

static void take_refusal(struct model *model, const struct event *event)
{
	if (model->ledger)
		refusals_add(&process_of(model, event)->refusals, model->api, &model->stacks,
			     event);
}

static void take_note(struct model *model, const struct event *event)
{
	add_remark(&model->notes, event->record, MAX_NOTES);
}

static void take_counts(struct model *model, const struct event *event)
{
	const struct record_count *counts = (const void *)event->record->payload;

	for (int i = 0; i < event->record->words / 2; i++) {
		uint32_t flags = model->api->functions[counts[i].function].flags;

		if (flags & API_POLL)
			note_poll(model, event, counts[i].function);
		if (flags & API_DESCRIBES)
			process_of(model, event)->unrecorded_descriptors +=
				(int64_t)(flags & API_SITED ? counts[i].count : -counts[i].count);
		model->tallies[counts[i].function].calls += counts[i].count;
		model->tallies[counts[i].function].counted += counts[i].count;
		process_of(model, event)->calls += counts[i].count;
	}
}

static void take_drops(struct model *model, const struct event *event)
{
	model->dropped += event->record->payload[0];
	process_of(model, event)->dropped += event->record->payload[0];
}

static void replace_text(char **text, const void *string)
{
	free(*text);
	*text = memory_string(string, strlen(string));
}

static void take_command(struct model *model, const struct event *event)
{
	replace_text(&model->host, event->record->payload);
	free(model->command.bytes);
	model->command = words_from(event->record, 1);
	model->guest = (int)event->record->tid;
}

static void take_process(struct model *model, const struct event *event)
{
	struct process *process = process_of(model, event);

	process->pid = (int)event->record->tid;
	process->parent = event->record->result;
	process->start_ns = event->start_ns;
	free(process->command.bytes);
	process->command = words_from(event->record, 0);
}

static void take_title(struct model *model, const struct event *event)
{
	struct process *process = process_of(model, event);

	free(process->title.bytes);
	process->title = words_from(event->record, 0);
}

static void take_launch(struct model *model, const struct event *event)
{
	struct variables own = {(const char *)event->record->payload, event->record->words * 8UL};

	if (event->image) {
		process_set_rank(process_of(model, event),
				 rank_from_variables(own, (struct variables){model->launch.bytes,
									     model->launch.size}));
		return;
	}
	free(model->launch.bytes);
	model->launch = words_from(event->record, 0);
	model->rank = rank_from_variables(own, own);
}

static void take_process_end(struct model *model, const struct event *event)
{
	struct process *process = process_of(model, event);
	size_t unfinished = model->unfinished.count;

	leave_unfinished(model, process);
	process->end_ns = event->start_ns;
	process->pid = (int)event->record->tid;
	process->ended = true;
	process->ending = event->record->function;
	process->status = event->record->result;
	process->ended_abruptly = event->record->flags & RECORD_ABRUPT;
	process_forget_objects(process);
	if (process_left_by_itself(process) && model->unfinished.count == unfinished)
		last_calls_free(&process->last_calls);
}

/* What became of the open calls is not known, nor which calls were the last. */
static void take_stopped(struct model *model, const struct event *event)
{
	model->unwritten = event->record->payload[0];
	replace_text(&model->stop_reason, event->record->payload + 1);
	while (model->open.count)
		free((void *)model->open.items[--model->open.count].event.record);
	for (size_t i = 0; i < model->processes.count; i++)
		if (!model->processes.items[i]->ended)
			last_calls_free(&model->processes.items[i]->last_calls);
}

static void take_finish(struct model *model, const struct event *event)
{
	model->finished = true;
	model->ending = event->record->function;
	model->status = event->record->result;
}

/* What came before it cannot be told apart by time, so a scope cannot start in there. */
static void take_horizon(struct model *model, const struct event *event)
{
	if (model->processes.count)
		return;
	model->horizon_ns = MOST(event->record->payload[0], 1);
	model->duration_ns = MOST(model->duration_ns, model->horizon_ns);
	if (model->scope.since_ns) {
		model->carried.moved_since = model->scope.since_ns < model->horizon_ns;
		model->scope.since_ns = MOST(model->scope.since_ns, model->horizon_ns);
		ledger_count_since(model->ledger, model->scope.since_ns);
	}
}

static void take_carried(struct model *model, const struct event *event)
{
	carry_read(model, event->image ? process_of(model, event) : NULL, event);
}

static void (*const takers[])(struct model *, const struct event *) = {
	[RECORD_OPEN] = take_open,
	[RECORD_CLOSED] = take_closed,
	[RECORD_KERNEL] = take_kernel,
	[RECORD_LOG] = take_log,
	[RECORD_COUNTS] = take_counts,
	[RECORD_DROPS] = take_drops,
	[RECORD_COMMAND] = take_command,
	[RECORD_PROCESS] = take_process,
	[RECORD_NOTE] = take_note,
	[RECORD_PROCESS_END] = take_process_end,
	[RECORD_STOPPED] = take_stopped,
	[RECORD_FINISH] = take_finish,
	[RECORD_LOGGED] = take_logged,
	[RECORD_LOG_SWITCH] = take_log_switch,
	[RECORD_REFUSAL] = take_refusal,
	[RECORD_LOADED] = take_loaded,
	[RECORD_THREAD_END] = take_thread_end,
	[RECORD_RANGE] = take_range,
	[RECORD_TITLE] = take_title,
	[RECORD_LAUNCH] = take_launch,
	[RECORD_HORIZON] = take_horizon,
	[RECORD_CARRIED] = take_carried,
};

/* What came before the scope is still replayed, so that its releases are understood. */
static NEVER_INLINE bool is_in_scope(struct model *model, const struct event *event)
{
	const struct record *record = event->record;

	if (record->kind == RECORD_PROCESS && !ids_admit(&model->scope.pids, record->tid))
		map_put(&model->left_out, event->image, 0, model);
	if (map_get(&model->left_out, event->image, 0))
		return record_is_definition(record);
	if (event->start_ns >= model->scope.since_ns ||
	    (record->kind != RECORD_CALL && record->kind != RECORD_COUNTS &&
	     record->kind != RECORD_LOG && record->kind != RECORD_LOGGED &&
	     record->kind != RECORD_REFUSAL))
		return true;
	if (record->kind == RECORD_CALL && record->flags & RECORD_RESUMED)
		close_call(model, event, false);
	if (record->kind == RECORD_CALL)
		take_if_of_nccl(model, event);
	ledger_add(model->ledger, event);
	return false;
}

static ALWAYS_INLINE void take_one(struct model *model, const struct event *event)
{
	uint8_t kind = event->record->kind;

	model->duration_ns = MOST(model->duration_ns, event->start_ns + event->duration_ns);
	if (unlikely(model->scope.since_ns || model->scope.pids.count) &&
	    !is_in_scope(model, event))
		return;
	if (likely(kind == RECORD_CALL)) {
		take_call(model, event);
		if (!ledger_heeds_call(model->api, event->record))
			return;
		if (model->ledger)
			last_calls_add(&process_of(model, event)->last_calls, event);
	} else if (kind == RECORD_MARK && model->exchanges) {
		exchanges_add(model->exchanges, event);
	} else if (kind == RECORD_LAYOUT) {
		if (model->observer.call || model->ledger ||
		    event->record->function != LAYOUT_OF_LAUNCHED)
			layouts_define(&model->layouts, event->record);
	} else if (record_is_definition(event->record)) {
		stacks_define(&model->stacks, event->record);
	} else if (kind < ARRAY_SIZE(takers) && takers[kind]) {
		takers[kind](model, event);
		if (model->observer.event)
			model->observer.event(model->observer.context, event,
					      event->image ? process_of(model, event) : NULL);
	}
	if (model->ledger && kind != RECORD_OPEN)
		ledger_add(model->ledger, event);
}

static void take(void *context, const struct event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		take_one(context, &events[i]);
}

struct event_sink model_sink(struct model *model)
{
	return (struct event_sink){take, model};
}

void model_finish(struct model *model)
{
	leave_unfinished(model, NULL);
	if (model->exchanges)
		exchanges_finish(model->exchanges);
	exchanges_destroy(model->exchanges);
	model->exchanges = NULL;
	if (model->ledger)
		ledger_finish(model->ledger, model->duration_ns);
}

static void free_remarks(struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->list.count; i++)
		free(remarks->list.items[i].text);
	free(remarks->list.items);
}

void model_destroy(struct model *model)
{
	if (!model)
		return;
	for (size_t i = 0; i < model->open.count; i++)
		free((void *)model->open.items[i].event.record);
	for (size_t i = 0; i < model->unfinished.count; i++)
		free((void *)model->unfinished.items[i].event.record);
	for (size_t i = 0; i < model->processes.count; i++)
		process_destroy(model->processes.items[i]);
	exchanges_destroy(model->exchanges);
	ledger_destroy(model->ledger);
	stacks_free(&model->stacks);
	layouts_free(&model->layouts);
	map_free(&model->carried.names, NULL);
	map_free(&model->carried.marks, NULL);
	arena_free(&model->carried.strings);
	map_free(&model->left_out, NULL);
	map_free(&model->processes_by_image, NULL);
	map_free(&model->failures_by_result, free);
	free_remarks(&model->notes);
	free_remarks(&model->marks);
	free_remarks(&model->log);
	free_remarks(&model->library_log);
	free(model->processes.items);
	free(model->failures.items);
	free(model->unfinished.items);
	free(model->open.items);
	free(model->tallies);
	free(model->values);
	free(model->host);
	free(model->command.bytes);
	free(model->launch.bytes);
	free(model->stop_reason);
	free(model);
}
