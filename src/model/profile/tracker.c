#include "model/profile/tracker.h"

#include <stdlib.h>

#include "base/globs.h"
#include "base/memory.h"

/*
 * Work is told of within a flush or two of its end, and a device's queues are only thousands deep.
 * Between one and two times this many launches are kept, of all processes together.
 */
#define GENERATION (128 * 1024)
#define UNKNOWN_KERNEL "(unknown kernel)"
/* Globs. cuMemFree waits for the whole device. */
#define WAITING_CALLS                                                                              \
	"cu*Synchronize\0cuMemFree\0cuMemcpy\0cuMemcpy[23]D\0cuMemcpy?toH\0cuMemcpyHto?\0"

struct generation {
	struct map by_id; /* By image, and CUPTI's id. */
	struct launch *launches;
	size_t count;
};

struct tracked_thread {
	bool has_link; /* Whose call is still to come. */
	uint8_t depth;
	uint32_t id;
	uint64_t outer_stack, outer_end_ns; /* Of its last call that had a stack. */
};

struct tracked_process {
	uint32_t image;
	struct spans spans;
	struct map threads;
	uint64_t waited_ns;
	uint32_t last_sited_tid;
	bool is_aside;
	uint64_t aside_ns;
};

struct tracker {
	struct tracker_observer observer;
	const struct api_tables *api;
	int8_t *waits; /* By function: 1 or -1, once it has been asked. */
	struct map processes, kernels;
	struct tracked_process *last_process;
	struct generation newer, older;
};

const char *memory_kind_name(uint8_t kind)
{
	static const char *const names[MEMORY_KINDS] = {"unknown", "pageable", "pinned", "device",
							"array",   "managed",  "device", "managed"};

	return names[kind < MEMORY_KINDS ? kind : MEMORY_UNSAID];
}

static struct tracked_process *process_of(struct tracker *tracker, uint32_t image)
{
	struct tracked_process *process = tracker->last_process;

	if (likely(process && process->image == image))
		return process;
	process = map_get_or_add(&tracker->processes, image, 0, sizeof(*process));
	process->image = image;
	process->spans.closer = tracker->observer.span;
	process->spans.context = tracker->observer.context;
	tracker->last_process = process;
	return process;
}

static struct tracked_thread *thread_of(struct tracked_process *process, uint32_t tid)
{
	return map_get_or_add(&process->threads, tid, 0, sizeof(struct tracked_thread));
}

static struct launch *find_launch(const struct tracker *tracker, uint32_t image, uint32_t id)
{
	struct launch *launch = map_get(&tracker->newer.by_id, image, id);

	return launch ? launch : map_get(&tracker->older.by_id, image, id);
}

static struct launch *add_launch(struct tracker *tracker, uint32_t image, uint32_t id)
{
	struct generation *newer = &tracker->newer;
	struct launch *launch;

	if (newer->count == GENERATION) {
		struct generation oldest = tracker->older;

		map_clear(&oldest.by_id);
		oldest.count = 0;
		tracker->older = *newer;
		*newer = oldest;
	}
	if (!newer->launches)
		newer->launches = memory_zeroed(GENERATION, sizeof(*newer->launches));
	launch = &newer->launches[newer->count++];
	map_put(&newer->by_id, image, id, launch);
	return launch;
}

static void take_link(struct tracker *tracker, const struct event *event)
{
	const struct record *record = event->record;
	struct tracked_process *process = process_of(tracker, event->image);
	struct tracked_thread *thread = thread_of(process, record->tid);
	struct launch *launch = add_launch(tracker, event->image, record->result);
	struct span *within;
	size_t count;

	*launch = (struct launch){.start_ns = event->start_ns,
				  .stack = record_stack(record),
				  .waited_ns = process->waited_ns,
				  .tid = record->tid,
				  .function = record->function};
	thread->has_link = true;
	thread->depth = record->depth;
	thread->id = record->result;
	if (launch->stack)
		process->last_sited_tid = record->tid;
	within = spans_open_on(&process->spans, record->tid, &count);
	/* Without a site it is PyTorch's backward pass, which the thread that asked for it awaits.
	 */
	if (!count && !launch->stack)
		within = spans_open_on(&process->spans, process->last_sited_tid, &count);
	if (!launch->stack && event->start_ns < thread->outer_end_ns)
		launch->stack = thread->outer_stack;
	if (tracker->observer.launch)
		tracker->observer.launch(tracker->observer.context, event->image, launch, within,
					 count);
}

static void take_call(struct tracker *tracker, const struct event *event)
{
	const struct record *record = event->record;
	struct tracked_process *process = process_of(tracker, event->image);
	struct tracked_thread *thread = thread_of(process, record->tid);
	bool is_inner = record->depth && event->start_ns < thread->outer_end_ns;
	struct launch *launch = NULL;

	if (record->flags & RECORD_STACKED && !is_inner) {
		thread->outer_stack = record_stack(record);
		thread->outer_end_ns = event->start_ns + event->duration_ns;
	}
	if (thread->has_link && thread->depth == record->depth)
		launch = find_launch(tracker, event->image, thread->id);
	if (launch && launch->function != record->function)
		launch = NULL;
	if (launch) {
		launch->duration_ns = event->duration_ns;
		thread->has_link = false;
	}
	if (tracker_call_waits(tracker, record->function))
		process->waited_ns += MOST(event->duration_ns, 1);
	if (tracker->observer.call)
		tracker->observer.call(tracker->observer.context, event, launch, is_inner);
}

static const struct kernel *kernel_of(struct tracker *tracker, uint64_t key, const char *symbol)
{
	struct kernel *kernel = map_get(&tracker->kernels, key, 0);

	if (!kernel) {
		kernel = kernel_create(symbol, strlen(symbol), NULL);
		map_put(&tracker->kernels, key, 0, kernel);
	}
	return kernel;
}

static void take_name(struct tracker *tracker, const struct event *event)
{
	const struct record_name *name = (const void *)event->record->payload;

	kernel_of(tracker, name->key, name->symbol);
}

static uint64_t time_kept(const struct tracker *tracker, const struct operation *operation)
{
	const struct launch *launch = operation->launch;
	uint64_t end_ns = operation->start_ns + operation->duration_ns;

	if (operation->kind != WORK_COPY || !launch || launch->operations > 1 ||
	    operation->work->graph || tracker_call_waits(tracker, launch->function) ||
	    !(operation_is_staged(operation) || operation->work->to == MEMORY_PAGEABLE))
		return 0;
	return launch->duration_ns ? launch->duration_ns : end_ns - LEAST(launch->start_ns, end_ns);
}

static void take_work(struct tracker *tracker, const struct event *event)
{
	const struct record *record = event->record;
	struct launch *launch = find_launch(tracker, event->image, record->result);
	struct operation operation = {record->function,	       event->image,
				      event->start_ns,	       event->duration_ns,
				      (void *)record->payload, .launch = launch};

	if (record->function >= WORK_KINDS || !tracker->observer.operation)
		return;
	if (operation.kind == WORK_KERNEL)
		operation.kernel = map_get(&tracker->kernels, operation.work->subject, 0);
	if (operation.kind == WORK_KERNEL && !operation.kernel)
		operation.kernel = kernel_of(tracker, 0, UNKNOWN_KERNEL);
	if (launch)
		launch->operations++;
	operation.kept_caller_ns = time_kept(tracker, &operation);
	tracker->observer.operation(tracker->observer.context, &operation);
}

static void take_range(struct tracker *tracker, const struct event *event)
{
	const struct record *record = event->record;

	if (record->function != RANGE_NAME_THREAD)
		spans_take(&process_of(tracker, event->image)->spans, event);
	else if (tracker->observer.thread_name)
		tracker->observer.thread_name(tracker->observer.context, event->image,
					      record->payload[0], record_second_string(record));
}

static void take_timing(struct tracker *tracker, const struct event *event)
{
	struct tracked_process *process = process_of(tracker, event->image);

	if (event->record->function != TIMING_ASIDE || process->is_aside)
		return;
	process->is_aside = true;
	process->aside_ns = event->start_ns;
}

static void take_thread_end(struct tracker *tracker, const struct event *event)
{
	struct tracked_process *process = process_of(tracker, event->image);

	spans_end_thread(&process->spans, event->record->tid, event->start_ns);
	free(map_remove(&process->threads, event->record->tid, 0));
}

static void end_process(const struct tracker *tracker, struct tracked_process *process,
			uint64_t end_ns)
{
	spans_finish(&process->spans, end_ns);
	map_free(&process->threads, free);
	if (process->is_aside && tracker->observer.gap)
		tracker->observer.gap(tracker->observer.context, process->image, process->aside_ns,
				      MOST(end_ns, process->aside_ns));
	process->is_aside = false;
}

static void take_process_end(struct tracker *tracker, const struct event *event)
{
	end_process(tracker, process_of(tracker, event->image), event->start_ns);
}

static void take(void *context, const struct event *events, size_t count)
{
	static void (*const takers[])(struct tracker *, const struct event *) = {
		[RECORD_CALL] = take_call,
		[RECORD_LINK] = take_link,
		[RECORD_WORK] = take_work,
		[RECORD_NAME] = take_name,
		[RECORD_RANGE] = take_range,
		[RECORD_TIMING] = take_timing,
		[RECORD_THREAD_END] = take_thread_end,
		[RECORD_PROCESS_END] = take_process_end,
	};

	for (const struct event *event = events; event < events + count; event++)
		if (event->record->kind < ARRAY_SIZE(takers) && takers[event->record->kind])
			takers[event->record->kind](context, event);
}

struct tracker *tracker_create(const struct api_tables *api, struct tracker_observer observer)
{
	struct tracker *tracker = memory_zeroed(1, sizeof(*tracker));

	tracker->observer = observer;
	tracker->api = api;
	tracker->waits = memory_zeroed(api->function_count, sizeof(*tracker->waits));
	return tracker;
}

struct event_sink tracker_sink(struct tracker *tracker)
{
	return (struct event_sink){take, tracker};
}

bool tracker_call_waits(const struct tracker *tracker, uint32_t function)
{
	const struct api_tables *api = tracker->api;
	const struct api_function *row = &api->functions[function];

	if (unlikely(!tracker->waits[function])) {
		bool waits = !api_is_of_runtime(api, row) &&
			     globs_match(WAITING_CALLS, api_text(api, row->base_name));

		tracker->waits[function] = waits ? 1 : -1;
	}
	return tracker->waits[function] > 0;
}

void tracker_finish(struct tracker *tracker, uint64_t end_ns)
{
	for (size_t i = 0; i < tracker->processes.capacity; i++)
		if (tracker->processes.entries[i].value)
			end_process(tracker, tracker->processes.entries[i].value, end_ns);
}

static void free_process(void *freed)
{
	struct tracked_process *process = freed;

	process->spans.closer = NULL;
	spans_finish(&process->spans, 0);
	map_free(&process->threads, free);
	free(process);
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	map_free(&tracker->processes, free_process);
	map_free(&tracker->kernels, kernel_destroy);
	map_free(&tracker->newer.by_id, NULL);
	map_free(&tracker->older.by_id, NULL);
	free(tracker->newer.launches);
	free(tracker->older.launches);
	free(tracker->waits);
	free(tracker);
}
