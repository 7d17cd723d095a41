#include "model/last_threads.h"

#include <stdlib.h>

#include "base/order.h"

/* Counts are sent ten times a second, and more slowly on a busy machine. */
#define POLL_IS_RECENT (500 * MILLISECOND)

static struct last_thread *add_thread(struct last_threads *threads, const struct model *model,
				      const struct process *process, uint32_t tid)
{
	const struct thread_calls *kept = map_get(&process->last_calls.threads, tid, 0);
	struct last_thread *thread = list_push(threads);

	*thread = (struct last_thread){
		process, tid, .until_ns = process->ended ? process->end_ns : model->duration_ns};
	for (uint64_t i = 0; kept && i < LEAST(kept->count, LAST_CALLS); i++) {
		const struct kept_call *call = &kept->ring[i];

		*list_push(&thread->calls) =
			(struct event){call->record, call->start_ns, call->duration_ns, 0};
	}
	return thread;
}

static int earliest_first(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	const int orders[] = {ORDER(a->start_ns, b->start_ns),
			      ORDER(a->record->depth, b->record->depth)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static void settle(struct last_thread *thread)
{
	qsort(thread->calls.items, thread->calls.count, sizeof(struct event), earliest_first);
	for (size_t i = 0; i < thread->calls.count; i++) {
		const struct event *call = &thread->calls.items[i];

		thread->since_ns = MOST(thread->since_ns, call->start_ns + call->duration_ns);
		if (call->record->kind == RECORD_OPEN &&
		    (!thread->in_flight || call->record->depth < thread->in_flight->record->depth))
			thread->in_flight = call;
	}
	if (thread->in_flight)
		thread->since_ns = thread->in_flight->start_ns;
	thread->until_ns = MOST(thread->until_ns, thread->since_ns);
}

static int likeliest_cause_first(const void *left, const void *right)
{
	const struct last_thread *a = left, *b = right;
	const int orders[] = {ORDER(process_died(b->process), process_died(a->process)),
			      ORDER(!a->in_flight, !b->in_flight),
			      a->in_flight ? ORDER(a->since_ns, b->since_ns)
					   : ORDER(b->since_ns, a->since_ns),
			      ORDER(a->tid, b->tid)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

/* `places` has the index of each thread so far, plus one, in the place of a pointer. */
static struct last_thread *thread_at(struct last_threads *threads, struct map *places,
				     const struct model *model, const struct process *process,
				     uint32_t tid)
{
	size_t place = (uintptr_t)map_get(places, (uintptr_t)process, tid);

	if (place)
		return &threads->items[place - 1];
	map_put(places, (uintptr_t)process, tid, (void *)(threads->count + 1));
	return add_thread(threads, model, process, tid);
}

struct last_threads last_threads_of(const struct model *model)
{
	struct last_threads threads = {0};
	struct map places = {0};

	for (size_t i = 0; i < model->unfinished.count; i++) {
		const struct open_call *open = &model->unfinished.items[i];
		struct last_thread *thread =
			thread_at(&threads, &places, model, open->process, open->event.record->tid);

		*list_push(&thread->calls) = open->event;
	}
	for (size_t i = 0; i < model->processes.count; i++) {
		const struct process *process = model->processes.items[i];
		const struct map *kept = &process->last_calls.threads;

		for (size_t j = 0; !process_left_by_itself(process) && j < kept->capacity; j++) {
			const struct thread_calls *thread = kept->entries[j].value;

			if (thread && !thread->ended_ns)
				thread_at(&threads, &places, model, process, thread->tid);
		}
	}
	map_free(&places, NULL);
	for (size_t i = 0; i < threads.count; i++)
		settle(&threads.items[i]);
	if (threads.count)
		qsort(threads.items, threads.count, sizeof(*threads.items), likeliest_cause_first);
	return threads;
}

void last_threads_free(struct last_threads *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		free(threads->items[i].calls.items);
	free(threads->items);
}

struct call last_threads_decode(const struct model *model, const struct last_thread *thread,
				const struct event *event, struct values *values,
				struct process *names)
{
	const struct record *record = event->record;
	uint64_t end_ns =
		record->kind == RECORD_OPEN ? UINT64_MAX : event->start_ns + event->duration_ns;

	process_forget_objects(names);
	values_decode(values, model->api, record);
	for (const struct value *value = values->nodes + 1; value < values->nodes + values->count;
	     value++) {
		const struct record *kernel =
			value->form == VALUE_SCALAR && value->type->kind == API_KERNEL
				? last_calls_kernel(&thread->process->last_calls, value->bits,
						    end_ns)
				: NULL;

		if (kernel && !map_get(&names->kernels, value->bits, 0))
			process_define_kernel(names, kernel);
	}
	process_name_values(names, model->api, values, event, false);
	return (struct call){
		event,		 &model->api->functions[record->function],
		thread->process, record->kind == RECORD_OPEN ? CALL_UNFINISHED : CALL_RETURNED,
		values->nodes,	 stacks_find(&model->stacks, record_stack(record))};
}

const char *last_threads_poll(const struct model *model, const struct last_thread *thread)
{
	const struct last_calls *last = &thread->process->last_calls;

	/* A count comes later than its calls, so only one that is well after them is news. */
	return last->polled_ns > thread->since_ns + POLL_IS_RECENT &&
			       last->polled_ns + POLL_IS_RECENT > thread->until_ns
		       ? api_function_name(model->api, last->polled)
		       : NULL;
}
