/*
 * A recording has two models. One takes the file's order and keeps holdings and stacks, exactly as
 * for a report, so findings are the same. The other takes merged events, and only decodes calls.
 */
#include "views/export/feed.h"

#include <stdlib.h>

#include "format/merge.h"
#include "model/ledger.h"
#include "views/export/gauge.h"
#include "views/holders.h"

struct fed_process {
	struct export_process exported;
	struct map gauges;   /* By device. */
	struct map counted;  /* By function: uint64_t. */
	struct map launches; /* By thread: struct pending_launch. */
	struct map debuts;   /* By stack. */
	uint32_t image;
	bool owes_flush; /* It was timed, and has not said that all has been told. */
};

/* A thread's latest. It has its id before its call comes, since its operations may come first. */
struct pending_launch {
	uint64_t id, start_ns, stack;
	uint16_t function;
};

/* The first call from a stack; or the first to fail, if any did. */
struct debut {
	uint64_t ns;
	uint32_t tid;
	bool is_set, failed;
};

struct feed {
	struct exporter *exporter;
	struct feed_options options;
	LIST(struct export_source *) sources;
	LIST(struct fed_process *) processes;
	struct map by_process;
	uint64_t last_call_id;

	/* Of the recording that is being read. */
	struct export_source *source;
	struct model *model, *decoder;
	struct merge *merge;
	struct tracker *tracker;
	struct map by_image;
	bool lacks_gpu_times;
};

#define TELL(feed, what, ...)                                                                      \
	((feed)->exporter->what ? (feed)->exporter->what((feed)->exporter, __VA_ARGS__) : (void)0)

/* NULL for one that is not in the scope, or of which a damaged file says too little. */
static struct fed_process *process_of(struct feed *feed, uint32_t image)
{
	struct fed_process *fed = map_get(&feed->by_image, image, 0);
	const struct process *process;

	if (likely(fed))
		return fed;
	process = map_get(&feed->model->processes_by_image, image, 0);
	if (!process)
		return NULL;
	fed = *list_push(&feed->processes) = memory_zeroed(1, sizeof(*fed));
	fed->exported = (struct export_process){feed->processes.count, feed->source, process};
	fed->image = image;
	map_put(&feed->by_image, image, 0, fed);
	map_put(&feed->by_process, (uintptr_t)process, 0, fed);
	TELL(feed, process, &fed->exported);
	return fed;
}

static struct export_place place_in(const struct fed_process *fed, uint32_t tid, uint64_t start_ns,
				    uint64_t duration_ns)
{
	return (struct export_place){&fed->exported, tid,
				     fed->exported.source->offset_ns + start_ns, duration_ns};
}

/* NULL too unless some of that time is in the window. */
static struct fed_process *process_if_wanted(struct feed *feed, uint32_t image, uint64_t start_ns,
					     uint64_t duration_ns)
{
	return start_ns + duration_ns >= feed->options.scope.since_ns &&
			       start_ns <= feed->options.until_ns
		       ? process_of(feed, image)
		       : NULL;
}

static void see_launch(void *context, uint32_t image, struct launch *launch, struct span *within,
		       size_t count)
{
	struct feed *feed = context;
	struct fed_process *fed = process_if_wanted(feed, image, launch->start_ns, 0);
	struct pending_launch *pending;

	(void)within, (void)count;
	if (!fed)
		return;
	pending = map_get_or_add(&fed->launches, launch->tid, 0, sizeof(*pending));
	*pending = (struct pending_launch){++feed->last_call_id, launch->start_ns, launch->stack,
					   launch->function};
	launch->tag = (void *)pending->id;
}

static void note_debut(struct fed_process *fed, const struct stack *stack, const struct call *call)
{
	struct debut *debut = map_get_or_add(&fed->debuts, (uintptr_t)stack, 0, sizeof(*debut));

	if (!debut->is_set || (!debut->failed && call_failed(call)))
		*debut = (struct debut){call->event->start_ns, call->event->record->tid, true,
					call_failed(call)};
}

static void see_call(void *context, const struct call *call)
{
	struct feed *feed = context;
	const struct event *event = call->event;
	const struct record *record = event->record;
	struct fed_process *fed = process_of(feed, event->image);
	struct export_call exported = {.api = feed->model->api, .call = call};
	struct pending_launch *pending;
	uint64_t stack = record_stack(record);

	if (!fed || call->state == CALL_BLOCKED || record->flags & RECORD_OWN ||
	    (event->start_ns < feed->options.scope.since_ns && call->state != CALL_UNFINISHED))
		return;
	pending = map_get(&fed->launches, record->tid, 0);
	exported.is_launch = pending && pending->id && pending->function == record->function &&
			     pending->start_ns <= event->start_ns + event->duration_ns;
	if (exported.is_launch) {
		exported.id = pending->id;
		stack = stack ? stack : pending->stack;
		pending->id = 0;
	}
	exported.stack = stacks_find(&feed->model->stacks, stack);
	if (exported.stack)
		note_debut(fed, exported.stack, call);
	if (event->start_ns > feed->options.until_ns)
		return;
	if (!exported.is_launch)
		exported.id = ++feed->last_call_id;
	exported.at = place_in(fed, record->tid, event->start_ns, event->duration_ns);
	TELL(feed, call, &exported);
}

static void see_operation(void *context, const struct operation *operation)
{
	struct feed *feed = context;
	const struct launch *launch = operation->launch;
	struct fed_process *fed = process_if_wanted(feed, operation->image, operation->start_ns,
						    operation->duration_ns);
	struct export_operation exported = {.operation = operation};

	if (!fed)
		return;
	exported.at = place_in(fed, 0, operation->start_ns, operation->duration_ns);
	if (launch) {
		exported.call_id = (uintptr_t)launch->tag;
		exported.call = api_function_name(feed->model->api, launch->function);
		exported.stack = stacks_find(&feed->model->stacks, launch->stack);
	}
	TELL(feed, operation, &exported);
}

static void see_span(void *context, struct span *span)
{
	struct feed *feed = context;
	struct fed_process *fed =
		process_if_wanted(feed, span->image, span->start_ns, span->duration_ns);

	if (fed)
		TELL(feed, span, place_in(fed, span->tid, span->start_ns, span->duration_ns), span);
}

static void see_thread_name(void *context, uint32_t image, uint32_t tid, const char *name)
{
	struct feed *feed = context;
	struct fed_process *fed = process_of(feed, image);

	if (fed)
		TELL(feed, thread_name, place_in(fed, tid, 0, 0), name);
}

static void tell_of_gap(struct feed *feed, const struct event *when, enum gap_kind kind,
			uint64_t count)
{
	struct fed_process *fed =
		process_if_wanted(feed, when->image, when->start_ns, when->duration_ns);

	if (!fed || (!count && kind != GAP_OTHER_PROFILER && kind != GAP_NO_LAST_FLUSH &&
		     kind != GAP_TRIMMED))
		return;
	feed->lacks_gpu_times |= kind != GAP_DROPPED_CALLS && kind != GAP_TRIMMED;
	TELL(feed, gap, place_in(fed, 0, when->start_ns, when->duration_ns), kind, count);
}

static void see_gap(void *context, uint32_t image, uint64_t start_ns, uint64_t end_ns)
{
	tell_of_gap(context, &(struct event){NULL, start_ns, end_ns - start_ns, image},
		    GAP_OTHER_PROFILER, 0);
}

static void tell_of_memory(struct feed *feed, const struct fed_process *fed, int device,
			   const struct gauge_points *points)
{
	for (const struct gauge_point *point = points->items; point < points->items + points->count;
	     point++)
		TELL(feed, memory, place_in(fed, 0, point->ns, 0), device, &point->reading);
}

static void see_change(void *context, const struct holdings *holdings,
		       const struct account *account, const struct site *site)
{
	struct feed *feed = context;
	struct fed_process *fed = process_of(feed, holdings->image);
	struct gauge_points points;

	(void)site;
	if (!fed || account->now.ns > feed->options.until_ns)
		return;
	points = gauge_set(map_get_or_add(&fed->gauges, account->device, 0, sizeof(struct gauge)),
			   account->now.ns, &account->timeline.latest);
	tell_of_memory(feed, fed, account->device, &points);
}

static void take_counts(struct feed *feed, const struct event *event)
{
	const struct record_count *counts = (const void *)event->record->payload;
	struct fed_process *fed = process_if_wanted(feed, event->image, event->start_ns, 0);

	for (int i = 0; fed && i < event->record->words / 2; i++)
		*(uint64_t *)map_get_or_add(&fed->counted, counts[i].function, 0,
					    sizeof(uint64_t)) += counts[i].count;
}

static void take_drops(struct feed *feed, const struct event *event)
{
	tell_of_gap(feed, event, GAP_DROPPED_CALLS, event->record->payload[0]);
}

static void take_timing(struct feed *feed, const struct event *event)
{
	struct fed_process *fed = process_of(feed, event->image);
	enum timing_event what = event->record->function;

	if (fed && (what == TIMING_ON || what == TIMING_OFF || what == TIMING_ASIDE))
		fed->owes_flush = what == TIMING_ON;
	if (what != TIMING_LOST)
		return;
	tell_of_gap(feed, event, GAP_DROPPED_OPERATIONS, event->record->payload[0]);
	tell_of_gap(feed, event, GAP_UNTIMED_OPERATIONS, event->record->payload[1]);
}

static void take_process(struct feed *feed, const struct event *event)
{
	process_of(feed, event->image);
}

static void take_thread_end(struct feed *feed, const struct event *event)
{
	struct fed_process *fed = process_of(feed, event->image);

	if (fed)
		free(map_remove(&fed->launches, event->record->tid, 0));
}

static void take_merged(void *context, const struct event *events, size_t count)
{
	static void (*const takers[])(struct feed *, const struct event *) = {
		[RECORD_COUNTS] = take_counts,	       [RECORD_DROPS] = take_drops,
		[RECORD_TIMING] = take_timing,	       [RECORD_PROCESS] = take_process,
		[RECORD_THREAD_END] = take_thread_end,
	};
	struct feed *feed = context;

	for (const struct event *event = events; event < events + count; event++) {
		uint8_t kind = event->record->kind;

		if (kind < ARRAY_SIZE(takers) && takers[kind])
			takers[kind](feed, event);
		event_send(tracker_sink(feed->tracker), event);
		if (kind == RECORD_LAYOUT || !record_is_definition(event->record))
			event_send(model_sink(feed->decoder), event);
	}
}

static void take(void *context, const struct event *events, size_t count)
{
	struct feed *feed = context;

	for (const struct event *event = events; event < events + count; event++) {
		event_send(model_sink(feed->model), event);
		if (event->record->kind != RECORD_ACQUIRE && event->record->kind != RECORD_RELEASE)
			event_send(merge_sink(feed->merge), event);
	}
}

static void begin_source(struct feed *feed, const struct reader *reader,
			 struct recording *recording)
{
	const struct api_tables *api = reader_tables(reader);
	int64_t origin_ns = feed->options.origin_ns;

	feed->model = recording_begin(recording, reader, feed->options.scope);
	feed->source = *list_push(&feed->sources) = memory_zeroed(1, sizeof(*feed->source));
	*feed->source = (struct export_source){
		feed->sources.count, MOST(recording->started_ns, origin_ns) - origin_ns, recording};
	ledger_observe(feed->model->ledger, (struct holdings_observer){see_change, feed});
	feed->decoder = model_create(api, (struct observer){.context = feed, .call = see_call});
	feed->tracker =
		tracker_create(api, (struct tracker_observer){feed, see_launch, NULL, see_operation,
							      see_span, see_thread_name, see_gap});
	feed->merge = merge_create((struct event_sink){take_merged, feed});
	merge_wait_for(feed->merge, feed->exporter->awaits);
	feed->lacks_gpu_times = false;
}

static uint64_t end_of(const struct fed_process *fed)
{
	const struct process *process = fed->exported.process;

	return process->ended ? process->end_ns
			      : fed->exported.source->recording->model->duration_ns;
}

static void end_process(struct feed *feed, struct fed_process *fed)
{
	const struct holdings *holdings = fed->exported.process->holdings;
	uint64_t start_ns = fed->exported.process->start_ns, horizon_ns = feed->model->horizon_ns;

	for (size_t i = 0; i < holdings->accounts.count; i++) {
		int device = holdings->accounts.items[i]->device;
		struct gauge *gauge = map_get(&fed->gauges, device, 0);
		struct gauge_points points = gauge ? gauge_close(gauge) : (struct gauge_points){0};

		tell_of_memory(feed, fed, device, &points);
	}
	for (uint32_t function = 0;
	     fed->counted.count && function < feed->model->api->function_count; function++) {
		const uint64_t *count = map_get(&fed->counted, function, 0);

		if (count)
			TELL(feed, counted, &fed->exported, function, *count);
	}
	for (size_t i = 0; i < holdings->sites.count; i++)
		if (site_is_a_holder(holdings->sites.items[i]))
			TELL(feed, site, &fed->exported, holdings->sites.items[i]);
	if (start_ns < horizon_ns)
		tell_of_gap(
			feed,
			&(struct event){NULL, start_ns,
					LEAST(horizon_ns, MOST(end_of(fed), start_ns)) - start_ns,
					fed->image},
			GAP_TRIMMED, 0);
	if (fed->owes_flush)
		tell_of_gap(feed, &(struct event){.start_ns = end_of(fed), .image = fed->image},
			    GAP_NO_LAST_FLUSH, 0);
	TELL(feed, process_end, &fed->exported);
	map_free(&fed->gauges, free);
	map_free(&fed->counted, free);
	map_free(&fed->launches, free);
}

bool feed_recording(struct feed *feed, struct reader *reader, struct recording *recording)
{
	size_t first = feed->processes.count;

	begin_source(feed, reader, recording);
	while (!feed->exporter->failure(feed->exporter) &&
	       reader_next(reader, (struct event_sink){take, feed}))
		;
	model_finish(feed->model);
	merge_finish(feed->merge);
	model_finish(feed->decoder);
	tracker_finish(feed->tracker, feed->model->duration_ns);
	recording_end(recording, reader);
	for (size_t i = first; i < feed->processes.count; i++)
		end_process(feed, feed->processes.items[i]);
	TELL(feed, source_end, feed->source);
	merge_destroy(feed->merge);
	tracker_destroy(feed->tracker);
	model_destroy(feed->decoder);
	map_free(&feed->by_image, NULL);
	return feed->lacks_gpu_times;
}

/* What piles up is known only at the end. All else is shown where it first happened. */
static struct export_place place_of_finding(const struct fed_process *fed,
					    const struct finding *finding)
{
	const struct debut *debut = map_get(&fed->debuts, (uintptr_t)finding->actor.stack, 0);

	if (finding->incident)
		return place_in(fed, finding->incident->at.tid, finding->incident->at.ns, 0);
	if (debut && finding->rule != RULE_LEAK && finding->rule != RULE_GROWTH)
		return place_in(fed, debut->tid, debut->ns, 0);
	return place_in(fed, 0, end_of(fed), 0);
}

void feed_findings(struct feed *feed, const struct verdicts *verdicts, bool all)
{
	for (size_t i = 0; i < feed->processes.count; i++)
		if (feed->processes.items[i]->exported.process->membership.has_rank)
			TELL(feed, rank, &feed->processes.items[i]->exported);
	for (size_t i = 0; i < verdicts->findings.list.count; i++) {
		struct finding *finding = verdicts->findings.list.items[i];
		const struct fed_process *fed =
			map_get(&feed->by_process, (uintptr_t)finding->process, 0);

		if (fed && (all || finding->severity != SEVERITY_NOTE))
			TELL(feed, finding, place_of_finding(fed, finding), finding);
	}
}

struct feed *feed_create(struct exporter *exporter, struct feed_options options)
{
	return memory_copy(&(struct feed){.exporter = exporter, .options = options},
			   sizeof(struct feed));
}

void feed_destroy(struct feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; i < feed->processes.count; i++) {
		map_free(&feed->processes.items[i]->debuts, free);
		free(feed->processes.items[i]);
	}
	for (size_t i = 0; i < feed->sources.count; i++)
		free(feed->sources.items[i]);
	map_free(&feed->by_process, NULL);
	free(feed->processes.items);
	free(feed->sources.items);
	free(feed);
}
