#include "model/profile/profile.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "format/merge.h"
#include "model/limits.h"
#include "model/profile/lines.h"

struct profile_work {
	struct time_window asked;
	struct ids pids;
	struct map kernels, copies, calls; /* By name. */
	struct line_times lines;

	/* Of the recording that is being read. */
	const struct model *model;
	struct time_window timed; /* In which its launches were timed. */
	struct merge *merge;
	struct tracker *tracker;
	struct call_time **calls_by_function;
	struct map processes, devices;
	struct map kernels_seen; /* By kernel and device: its kernel_time. */
};

static struct process_time *process_of(struct profile *profile, uint32_t image)
{
	struct process_time *process = map_get(&profile->work->processes, image, 0);

	if (likely(process))
		return process;
	process = memory_zeroed(1, sizeof(*process));
	process->recording = profile->recordings;
	process->image = image;
	map_put(&profile->work->processes, image, 0, process);
	*list_push(&profile->processes) = process;
	return process;
}

static bool window_has(struct time_window window, uint64_t ns)
{
	return ns >= window.from_ns && ns < window.until_ns;
}

/* NULL if what happened there and then does not count. */
static struct process_time *process_if_wanted(struct profile *profile, uint32_t image, uint64_t ns)
{
	struct process_time *process = process_of(profile, image);

	return !process->left_out && window_has(profile->window, ns) ? process : NULL;
}

/* Cuts a stretch of time down to its part in the window. If it has none, its start is outside. */
static void clip(struct time_window window, uint64_t *start_ns, uint64_t *duration_ns)
{
	uint64_t end_ns = LEAST(*start_ns + *duration_ns, window.until_ns);

	if (end_ns > window.from_ns)
		*start_ns = MOST(*start_ns, window.from_ns);
	*duration_ns = end_ns - LEAST(*start_ns, end_ns);
}

static struct call_time *call_time_of(struct profile *profile, uint32_t function)
{
	struct profile_work *work = profile->work;
	const char *name = api_function_name(work->model->api, function);
	struct call_time *call = work->calls_by_function[function];

	if (likely(call))
		return call;
	call = map_get_or_add(&work->calls, hash_string(0, name), 0, sizeof(*call));
	if (!call->name)
		*list_push(&profile->calls) = call;
	call->name = name;
	work->calls_by_function[function] = call;
	return call;
}

static void charge_line(struct profile_work *work, const struct event *event)
{
	const struct record *record = event->record;
	struct line_time *line =
		line_times_at(&work->lines, record_stack(record), record->function);

	line->calls++;
	line->host_ns += event->duration_ns;
	if (tracker_call_waits(work->tracker, record->function)) {
		line->waits++;
		line->wait_ns += event->duration_ns;
	}
}

static void see_call(void *context, const struct event *whole, const struct launch *launch,
		     bool is_inner)
{
	struct profile *profile = context;
	const struct record *record = whole->record;
	struct event part = *whole;
	struct process_time *process;
	struct call_time *call;

	clip(profile->window, &part.start_ns, &part.duration_ns);
	process = process_if_wanted(profile, part.image, part.start_ns);
	if (!process || record->flags & RECORD_OWN)
		return;
	if (!process->calls++)
		process->first_ns = part.start_ns;
	process->last_ns = MOST(process->last_ns, part.start_ns + part.duration_ns);
	process->launches += launch != NULL;
	call = call_time_of(profile, record->function);
	call->count++;
	call->ns += part.duration_ns;
	if (record->flags & RECORD_STACKED && !is_inner)
		charge_line(profile->work, &part);
}

static void see_launch(void *context, uint32_t image, struct launch *launch, struct span *within,
		       size_t count)
{
	struct profile *profile = context;

	if (!process_of(profile, image)->left_out &&
	    launch->start_ns < profile->work->asked.until_ns)
		launch->tag = groups_nest(&profile->groups, within, count);
}

static struct device_time *device_of(struct profile *profile, const struct process_time *process,
				     int number)
{
	struct device_time *device = map_get(&profile->work->devices, process->image, number);

	if (likely(device))
		return device;
	device = memory_zeroed(1, sizeof(*device));
	device->owner = process;
	device->device = number;
	map_put(&profile->work->devices, process->image, number, device);
	*list_push(&profile->devices) = device;
	return device;
}

/* Returns whether it is that kernel's first run there. */
static bool count_kernel(struct profile *profile, const struct operation *operation,
			 struct process_time *process, const struct device_time *device)
{
	const struct kernel *kernel = operation->kernel;
	struct profile_work *work = profile->work;
	struct kernel_time *time =
		map_get(&work->kernels_seen, (uintptr_t)kernel, (uintptr_t)device);
	bool is_debut = !time;

	if (is_debut) {
		time = map_get_or_add(&work->kernels, hash_string(0, kernel->symbol), 0,
				      sizeof(*time));
		map_put(&work->kernels_seen, (uintptr_t)kernel, (uintptr_t)device, time);
	}
	if (!time->name) {
		time->name = memory_string(kernel->name, strlen(kernel->name));
		time->symbol = memory_string(kernel->symbol, strlen(kernel->symbol));
		time->is_of_nccl = strstr(kernel->symbol, "nccl");
		*list_push(&profile->kernels) = time;
	}
	spread_add(&time->spread, operation->duration_ns);
	time->replayed += operation->work->graph != 0;
	process->computing_ns += time->is_of_nccl ? 0 : operation->duration_ns;
	profile->kernel_count++;
	profile->kernel_ns += operation->duration_ns;
	return is_debut;
}

static void count_copy(struct profile *profile, const struct operation *operation)
{
	const char *from =
		operation->kind == WORK_COPY ? memory_kind_name(operation->work->from) : NULL;
	const char *to = memory_kind_name(operation->work->to);
	struct copy_time *copy = map_get_or_add(&profile->work->copies, hash_string(0, from),
						hash_string(0, to), sizeof(*copy));

	if (!copy->to) {
		*copy = (struct copy_time){operation->kind, from, .to = to};
		*list_push(&profile->copies) = copy;
	}
	copy->count++;
	copy->bytes += operation->work->subject;
	copy->ns += operation->duration_ns;
}

static void charge_launch(struct profile_work *work, const struct operation *operation)
{
	const struct launch *launch = operation->launch;
	struct line_time *line = line_times_at(&work->lines, launch->stack, launch->function);
	struct nest *nest = launch->tag;

	line->operations++;
	line->gpu_ns += operation->duration_ns;
	line->waits += operation->kept_caller_ns != 0;
	line->wait_ns += operation->kept_caller_ns;
	if (nest) {
		nest->operations++;
		nest->gpu_ns += operation->duration_ns;
	}
}

static void see_operation(void *context, const struct operation *operation)
{
	struct profile *profile = context;
	const struct launch *launch = operation->launch;
	struct process_time *process = process_of(profile, operation->image);
	struct operation part = *operation;
	struct device_time *device;
	bool is_debut = false;

	clip(profile->work->asked, &part.start_ns, &part.duration_ns);
	if (process->left_out || !window_has(profile->work->asked, part.start_ns) ||
	    !window_has(profile->work->timed, launch ? launch->start_ns : operation->start_ns))
		return;
	device = device_of(profile, process, LEAST(operation->work->device, LAST_DEVICE));
	/* One that was already running only keeps the device busy. */
	if (part.start_ns == operation->start_ns) {
		if (operation->kind == WORK_KERNEL)
			is_debut = count_kernel(profile, operation, process, device);
		else
			count_copy(profile, operation);
		profile->operations++;
		profile->unlinked += !launch;
		if (launch)
			charge_launch(profile->work, operation);
	}
	usage_add(&device->usage, &part, is_debut);
}

static void see_span(void *context, struct span *span)
{
	struct profile *profile = context;
	struct span part = *span;
	struct process_time *process;

	clip(profile->window, &part.start_ns, &part.duration_ns);
	process = process_if_wanted(profile, part.image, part.start_ns);
	if (!process)
		return;
	process->crowded_out += part.was_crowded_out;
	groups_count(&profile->groups, &part);
}

static void see_gap(void *context, uint32_t image, uint64_t start_ns, uint64_t end_ns)
{
	struct process_time *process = process_of(context, image);

	process->has_gap = true;
	process->gap_start_ns = start_ns;
	process->gap_end_ns = end_ns;
}

static void take_timing(struct profile *profile, const struct event *event)
{
	const uint64_t *words = event->record->payload;
	struct time_window *window = &profile->window;

	if (event->record->function == TIMING_WANTED) {
		profile->wanted_gpu_times = true;
		profile->work->timed = (struct time_window){words[0], words[1]};
		window->from_ns = MOST(window->from_ns, words[0]);
		window->until_ns = LEAST(window->until_ns, words[1]);
	} else if (event->record->function == TIMING_ON) {
		process_of(profile, event->image)->timed = true;
		process_of(profile, event->image)->starting_ns += words[0];
	} else if (event->record->function == TIMING_OFF) {
		process_of(profile, event->image)->flushed = true;
	} else if (event->record->function == TIMING_LOST) {
		process_of(profile, event->image)->dropped += words[0];
		process_of(profile, event->image)->untimed += words[1];
	}
}

/* What needs no order. */
static void take_at_once(struct profile *profile, const struct event *event)
{
	const struct record *record = event->record;
	struct process_time *process;

	if (record->kind == RECORD_HORIZON)
		profile->window.from_ns = MOST(profile->window.from_ns, record->payload[0]);
	if (record->kind == RECORD_TIMING)
		take_timing(profile, event);
	if (!event->image)
		return;
	if (record->kind == RECORD_PROCESS)
		process_of(profile, event->image)->left_out =
			!ids_admit(&profile->work->pids, record->tid);
	process = process_if_wanted(profile, event->image, event->start_ns);
	if (process && record->kind == RECORD_COUNTS)
		process->counted += record_call_count(record);
	if (process && (record->kind == RECORD_ACQUIRE || record->kind == RECORD_RELEASE ||
			record->kind == RECORD_RANGE))
		process->other_records++;
}

static void take(void *context, const struct event *events, size_t count)
{
	struct profile *profile = context;
	struct event_sink merged = merge_sink(profile->work->merge);

	for (const struct event *event = events; event < events + count; event++) {
		uint8_t kind = event->record->kind;

		if (kind != RECORD_CALL && kind != RECORD_LINK && kind != RECORD_WORK)
			take_at_once(profile, event);
		if (kind != RECORD_ACQUIRE && kind != RECORD_RELEASE)
			event_send(merged, event);
	}
}

struct profile *profile_create(struct time_window window, struct ids pids)
{
	struct profile *profile = memory_zeroed(1, sizeof(*profile));

	profile->work = memory_zeroed(1, sizeof(*profile->work));
	profile->window = profile->work->asked = window;
	profile->work->pids = pids;
	return profile;
}

struct event_sink profile_begin(struct profile *profile, const struct model *model)
{
	struct profile_work *work = profile->work;
	struct tracker_observer observer = {profile,	   see_launch, see_call,
					    see_operation, see_span,   .gap = see_gap};

	profile->window = work->asked;
	work->timed = WHOLE_RUN;
	work->model = model;
	work->tracker = tracker_create(model->api, observer);
	work->merge = merge_create(tracker_sink(work->tracker));
	work->calls_by_function = memory_zeroed(model->api->function_count, sizeof(void *));
	return (struct event_sink){take, profile};
}

static void forget_recording(struct profile_work *work)
{
	merge_destroy(work->merge);
	tracker_destroy(work->tracker);
	free(work->calls_by_function);
	map_free(&work->processes, NULL);
	map_free(&work->devices, NULL);
	map_free(&work->kernels_seen, NULL);
	work->merge = NULL;
	work->tracker = NULL;
	work->calls_by_function = NULL;
}

void profile_end(struct profile *profile)
{
	static const struct process unknown;
	struct profile_work *work = profile->work;

	merge_finish(work->merge);
	tracker_finish(work->tracker, work->model->duration_ns);
	line_times_settle(&work->lines, work->model, profile);
	for (size_t i = 0; i < work->devices.capacity; i++)
		if (work->devices.entries[i].value)
			usage_finish(
				&((struct device_time *)work->devices.entries[i].value)->usage);
	for (size_t i = 0; i < work->processes.capacity; i++) {
		struct process_time *time = work->processes.entries[i].value;

		if (time)
			time->process = map_get(&work->model->processes_by_image, time->image, 0);
		if (time && !time->process)
			time->process = &unknown;
	}
	forget_recording(work);
	profile->recordings++;
}

#define BY_MOST(name, type, time, tie)                                                             \
	static int name(const void *one, const void *other)                                        \
	{                                                                                          \
		const struct type *a = *(void *const *)one, *b = *(void *const *)other;            \
                                                                                                   \
		return a->time != b->time ? ORDER(b->time, a->time) : (tie);                       \
	}

BY_MOST(by_kernel_time, kernel_time, spread.total, strcmp(a->symbol, b->symbol))
BY_MOST(by_copy_time, copy_time, ns, ORDER(b->bytes, a->bytes))
BY_MOST(by_call_time, call_time, ns, strcmp(a->name, b->name))
BY_MOST(by_line_time, line_time, host_ns, ORDER(b->gpu_ns, a->gpu_ns))

static int by_place(const void *one, const void *other)
{
	const struct device_time *a = *(void *const *)one, *b = *(void *const *)other;
	const int orders[] = {ORDER(a->owner->recording, b->owner->recording),
			      ORDER(a->owner->image, b->owner->image), ORDER(a->device, b->device)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static void sort(void *pointers, size_t count, int (*order)(const void *, const void *))
{
	if (count)
		qsort(pointers, count, sizeof(void *), order);
}

void profile_finish(struct profile *profile)
{
	groups_finish(&profile->groups);
	sort(profile->kernels.items, profile->kernels.count, by_kernel_time);
	sort(profile->copies.items, profile->copies.count, by_copy_time);
	sort(profile->calls.items, profile->calls.count, by_call_time);
	sort(profile->lines.items, profile->lines.count, by_line_time);
	sort(profile->devices.items, profile->devices.count, by_place);
}

static void free_kernel(void *freed)
{
	struct kernel_time *kernel = freed;

	spread_free(&kernel->spread);
	free(kernel->name);
	free(kernel->symbol);
	free(kernel);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	forget_recording(profile->work);
	map_free(&profile->work->kernels, free_kernel);
	map_free(&profile->work->copies, free);
	map_free(&profile->work->calls, free);
	line_times_free(&profile->work->lines);
	for (size_t i = 0; i < profile->devices.count; i++) {
		free(profile->devices.items[i]->usage.waiting.items);
		free(profile->devices.items[i]);
	}
	for (size_t i = 0; i < profile->processes.count; i++)
		free(profile->processes.items[i]);
	groups_free(&profile->groups);
	free(profile->processes.items);
	free(profile->devices.items);
	free(profile->kernels.items);
	free(profile->copies.items);
	free(profile->calls.items);
	free(profile->lines.items);
	free(profile->work);
	free(profile);
}
