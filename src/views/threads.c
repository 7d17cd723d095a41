#include "views/threads.h"

#include <stdlib.h>

#include "base/json.h"
#include "model/last_threads.h"
#include "views/lines.h"
#include "views/names.h"
#include "views/ranks.h"
#include "views/stack.h"

static const struct extent {
	size_t threads;	 /* That get a line; and so does the first in each other function. */
	size_t detailed; /* Of those in a call, and again of the others: they get their calls too.
			  */
	size_t calls;	 /* That have returned, for each of those. */
} extents[] = {
	[THREADS_AFTER_RUN] = {4, 2, 3},
	[THREADS_BRIEF] = {10, 3, 5},
	[THREADS_ALL] = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
};

struct view {
	struct text *out;
	const struct model *model;
	struct line_style style;
	struct last_threads threads;
	struct process *names;
	struct values values;
};

static struct view *view_create(struct text *out, const struct model *model)
{
	struct view *view = memory_zeroed(1, sizeof(*view));

	view->out = out;
	view->model = model;
	view->style = (struct line_style){model->api, .arguments = true, .call_log = true};
	view->threads = last_threads_of(model);
	view->names = memory_zeroed(1, sizeof(*view->names));
	return view;
}

static void view_destroy(struct view *view)
{
	last_threads_free(&view->threads);
	process_destroy(view->names);
	free(view);
}

static struct call decode(struct view *view, const struct last_thread *thread, size_t index)
{
	return last_threads_decode(view->model, thread, &thread->calls.items[index], &view->values,
				   view->names);
}

static void headline(const struct view *view, const struct last_thread *thread, bool with_ending)
{
	const struct process *process = thread->process;
	const char *poll = last_threads_poll(view->model, thread);
	struct text *out = view->out;

	if (thread->tid != (uint32_t)process->pid)
		text_format(out, "thread %u of ", thread->tid);
	text_format(out, "process %d %s in %s for ", process->pid,
		    process->ended ? "was" : "has been",
		    thread->in_flight ? api_function_name(view->model->api,
							  thread->in_flight->record->function)
				      : "no recorded call");
	text_duration(out, thread->until_ns - thread->since_ns);
	if (poll && !thread->in_flight)
		text_format(out, ", while the process kept polling %s", poll);
	if (process->ended && with_ending) {
		text_add(out, "; ");
		name_ending(out, process->ending, process->status);
	}
	text_add(out, process->dropped ? "; later calls may have been dropped\n" : "\n");
}

static void calls_text(struct view *view, const char *prefix, const struct last_thread *thread,
		       size_t limit)
{
	size_t returned = 0;

	for (size_t i = 0; i < thread->calls.count; i++)
		returned += thread->calls.items[i].record->kind == RECORD_CALL;
	for (size_t i = 0; i < thread->calls.count; i++) {
		struct call call;

		if (thread->calls.items[i].record->kind == RECORD_CALL && returned-- > limit)
			continue;
		call = decode(view, thread, i);
		text_format(view->out, "%s  ", prefix);
		name_time(view->out, call.event->start_ns);
		text_char(view->out, ' ');
		call_as_text(view->out, &view->style, &call, false);
		if (call.stack) {
			text_add(view->out, ", from ");
			stack_lead_text(view->out, call.stack);
		}
		text_char(view->out, '\n');
	}
}

void threads_text(struct text *out, const char *heading, const char *prefix,
		  const struct model *model, enum threads_extent which)
{
	const struct extent *extent = &extents[which];
	struct view *view = view_create(out, model);
	size_t shown = 0, detailed[2] = {0}, left_out[2] = {0};
	bool *is_named = memory_zeroed(model->api->function_count, sizeof(bool));
	int previous_pid = 0;

	for (size_t i = 0; i < view->threads.count; i++) {
		const struct last_thread *thread = &view->threads.items[i];
		bool in_call = thread->in_flight, gets_calls;

		if (which == THREADS_AFTER_RUN && !process_died(thread->process) && !in_call)
			continue;
		gets_calls = (which != THREADS_AFTER_RUN || process_died(thread->process)) &&
			     detailed[in_call]++ < extent->detailed;
		if (!gets_calls && shown >= extent->threads &&
		    (!in_call || is_named[thread->in_flight->record->function])) {
			left_out[in_call]++;
			continue;
		}
		text_add(out, shown++ ? "" : heading);
		text_add(out, prefix);
		/* After a run, the prefix has the recorder's own rank. */
		if (which != THREADS_AFTER_RUN || !thread->process->rank.is_inherited)
			rank_label(out, thread->process, ": ");
		headline(view, thread, thread->process->pid != previous_pid);
		previous_pid = thread->process->pid;
		if (in_call)
			is_named[thread->in_flight->record->function] = true;
		if (gets_calls)
			calls_text(view, prefix, thread, extent->calls);
	}
	if (left_out[false] || left_out[true]) {
		text_format(out, "%sand ", prefix);
		text_count(out, left_out[false] + left_out[true], "more thread", "more threads");
		text_format(out, ", %zu in a call (`culens report --all` shows them)\n",
			    left_out[true]);
	}
	free(is_named);
	view_destroy(view);
}

static void calls_json(struct view *view, const char *key, const struct last_thread *thread,
		       enum record_kind kind)
{
	json_open(view->out, key, '[');
	for (size_t i = 0; i < thread->calls.count; i++) {
		struct call call;

		if (thread->calls.items[i].record->kind != kind)
			continue;
		call = decode(view, thread, i);
		json_open(view->out, NULL, '{');
		call_as_json(view->out, &view->style, &call);
		stack_json_led(view->out, "stack", NULL, call.stack);
		text_char(view->out, '}');
	}
	text_char(view->out, ']');
}

void threads_json(struct text *out, const struct model *model, size_t index)
{
	struct view *view = view_create(out, model);

	for (size_t i = 0; i < view->threads.count; i++) {
		const struct last_thread *thread = &view->threads.items[i];

		json_open(out, NULL, '{');
		json_number(out, "recording", index);
		json_number(out, "pid", thread->process->pid);
		json_number(out, "tid", thread->tid);
		json_number(out, "elapsed_ns", thread->until_ns - thread->since_ns);
		json_string(out, "polling",
			    thread->in_flight ? NULL : last_threads_poll(model, thread));
		calls_json(view, "last_calls", thread, RECORD_CALL);
		calls_json(view, "in_flight", thread, RECORD_OPEN);
		text_char(out, '}');
	}
	view_destroy(view);
}
