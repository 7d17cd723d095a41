#include "views/trace.h"

#include <stdlib.h>

#include "views/call_table.h"

#define FLUSH_SIZE (64 * KIB)

struct trace {
	const struct trace_options *options;
	struct line_style style;
	struct text_sink sink;
	int error;
	struct text out;
	struct tally *tallies;

	/* Blocked calls that have a line, by thread and depth. The values mean nothing. */
	struct map shown;
	/* From a file, such a line is held back: if the call's end comes next, one line does. */
	struct text held;
	uint64_t held_thread, held_depth;

	/* The last calls, each with the other lines that followed it. */
	LIST(struct text) tail;
	uint64_t tail_calls;
};

/* Where only some calls are shown, a line of a log could be any other's. */
static bool shows_log_lines(const struct filter *filter)
{
	return filter->level >= LEVEL_WARNING && !filter->failures_only &&
	       !filter->expressions.count;
}

struct trace *trace_create(const struct trace_options *options, struct text_sink sink)
{
	struct trace *trace = memory_zeroed(1, sizeof(*trace));

	trace->options = options;
	trace->style = options->style;
	trace->style.call_log =
		options->filter.level >= LEVEL_WARNING && !shows_log_lines(&options->filter);
	trace->sink = sink;
	trace->tallies = memory_zeroed(options->style.api->function_count, sizeof(*trace->tallies));
	return trace;
}

int trace_awaits(const struct trace_options *options)
{
	return (options->style.stacks ? MARK_PLACES_PENDING : 0) |
	       (options->style.arguments && !options->table ? MARK_LAYOUTS_PENDING : 0);
}

static int write_out(struct trace *trace)
{
	if (!trace->error)
		trace->error = trace->sink.write(trace->sink.context, &trace->out);
	trace->out.length = 0;
	return trace->error;
}

int trace_flush(struct trace *trace)
{
	return trace->options->tail == TRACE_NO_TAIL ? write_out(trace) : 0;
}

/* Where the next line goes. */
static struct text *place_line(struct trace *trace, bool is_call)
{
	uint64_t tail = trace->options->tail;
	struct text *slot;

	if (trace->out.length >= FLUSH_SIZE)
		trace_flush(trace);
	if (tail == TRACE_NO_TAIL)
		return &trace->out;
	trace->tail_calls += is_call;
	if (!trace->tail_calls || !tail) {
		trace->out.length = 0;
		return &trace->out;
	}
	if (is_call && trace->tail.count < tail)
		*list_push(&trace->tail) = (struct text){0};
	slot = &trace->tail.items[(trace->tail_calls - 1) % tail];
	if (is_call)
		slot->length = 0;
	return slot;
}

static void release_held_line(struct trace *trace)
{
	if (trace->held.length)
		text_append(place_line(trace, true), trace->held.bytes, trace->held.length);
	trace->held.length = 0;
}

static struct text *next_line(struct trace *trace, bool is_call)
{
	release_held_line(trace);
	return place_line(trace, is_call);
}

static uint64_t thread_of(const struct event *event)
{
	return (uint64_t)event->image << 32 | event->record->tid;
}

static void show_blocked(struct trace *trace, const struct call *call)
{
	const struct trace_options *options = trace->options;

	/* Here the call's own line, when it comes, says all that there is to say. */
	if (options->tail != TRACE_NO_TAIL || (options->style.json && !options->live))
		return;
	release_held_line(trace);
	trace->held_thread = thread_of(call->event);
	trace->held_depth = call->event->record->depth;
	map_put(&trace->shown, trace->held_thread, trace->held_depth, trace);
	line_for_call(options->live ? next_line(trace, true) : &trace->held, &options->style, call,
		      false);
}

/* Returns whether a line that stands has shown this call as blocked. */
static bool forget_blocked(struct trace *trace, const struct event *event)
{
	if (!map_remove(&trace->shown, thread_of(event), event->record->depth))
		return false;
	if (!trace->held.length || trace->held_thread != thread_of(event) ||
	    trace->held_depth != event->record->depth)
		return true;
	trace->held.length = 0;
	return false;
}

static void count_call(struct trace *trace, const struct call *call)
{
	struct tally *tally = &trace->tallies[call->event->record->function];

	if (call->state != CALL_RETURNED && call->state != CALL_UNFINISHED)
		return;
	tally->calls++;
	tally->failed += call_failed(call);
	tally->time_ns += call->event->duration_ns;
}

static void take_call(void *context, const struct call *call)
{
	struct trace *trace = context;
	const struct line_style *style = &trace->style;
	bool shown;

	if (trace->error || !filter_passes_call(&trace->options->filter, style->api, call))
		return;
	if (trace->options->table) {
		count_call(trace, call);
		return;
	}
	if (call->state == CALL_BLOCKED) {
		show_blocked(trace, call);
		return;
	}
	shown = forget_blocked(trace, call->event);
	if (call->state == CALL_VANISHED ? style->json || !shown
					 : call->state == CALL_UNFINISHED && shown && !style->json)
		return;
	line_for_call(next_line(trace, true), style, call, shown);
}

/* Counts belong to a process, and to no thread. */
static void take_counts(struct trace *trace, const struct event *event,
			const struct process *process)
{
	const struct filter *filter = &trace->options->filter;
	const struct record_count *counts = (const void *)event->record->payload;

	if (!filter_passes_place(filter, event, process))
		return;
	for (int i = 0; i < event->record->words / 2; i++) {
		if (filter_passes_function(filter, trace->options->style.api, counts[i].function)) {
			trace->tallies[counts[i].function].calls += counts[i].count;
			trace->tallies[counts[i].function].counted += counts[i].count;
		}
	}
}

static bool is_narrowed(const struct trace_options *options)
{
	const struct filter *filter = &options->filter;

	return filter->level < LEVEL_INFO || filter->failures_only || filter->expressions.count ||
	       options->tail != TRACE_NO_TAIL;
}

static bool is_own_mark(const struct record *record)
{
	return record->kind == RECORD_RANGE && record->function == RANGE_MARK &&
	       !strcmp((const char *)(record->payload + 1), RANGE_OWN_DOMAIN);
}

/* An ordinary end is shown only in a trace that nothing narrows, as is a mark. */
static bool shows_end(const struct trace_options *options, const struct event *event,
		      const struct process *process)
{
	const struct filter *filter = &options->filter;
	bool ordinary = process->ending == ENDING_EXITED || process->ending == ENDING_EXEC;

	return !options->style.json && !(ordinary && is_narrowed(options)) &&
	       filter_passes_place(filter, event, process);
}

static void take_event(void *context, const struct event *event, const struct process *process)
{
	struct trace *trace = context;
	const struct trace_options *options = trace->options;
	const struct filter *filter = &options->filter;
	uint8_t kind = event->record->kind;

	if (!process || filter->level == LEVEL_CRITICAL)
		return;
	if (kind == RECORD_COUNTS)
		take_counts(trace, event, process);
	if (options->table)
		return;
	if (kind == RECORD_LOG && shows_log_lines(filter) &&
	    filter_passes_place(filter, event, process))
		line_for_log(next_line(trace, false), &options->style, event, process);
	else if (kind == RECORD_DROPS && filter_passes_process(filter, process))
		line_for_drops(next_line(trace, false), &options->style, event, process);
	else if (is_own_mark(event->record) && !is_narrowed(options) &&
		 filter_passes_place(filter, event, process))
		line_for_mark(next_line(trace, false), &options->style, event, process);
	else if (kind == RECORD_PROCESS_END && shows_end(options, event, process))
		line_for_end(next_line(trace, false), event, process);
}

struct observer trace_observer(struct trace *trace)
{
	return (struct observer){trace, take_call, take_event};
}

static void write_table(struct trace *trace)
{
	struct call_table table = {0};

	call_table_add(&table, trace->options->style.api, trace->tallies);
	if (trace->options->style.json)
		call_table_json(&trace->out, &table);
	else
		call_table_text(&trace->out, &table);
	call_table_free(&table);
}

int trace_finish(struct trace *trace)
{
	release_held_line(trace);
	if (trace->options->tail == 0 || trace->tail.count)
		trace->out.length = 0;
	for (uint64_t call = trace->tail_calls - trace->tail.count; call < trace->tail_calls;
	     call++) {
		const struct text *lines = &trace->tail.items[call % trace->tail.count];

		text_append(&trace->out, lines->bytes, lines->length);
	}
	if (trace->options->table)
		write_table(trace);
	return write_out(trace);
}

void trace_destroy(struct trace *trace)
{
	if (!trace)
		return;
	while (trace->tail.count)
		text_free(&trace->tail.items[--trace->tail.count]);
	free(trace->tail.items);
	map_free(&trace->shown, NULL);
	text_free(&trace->held);
	text_free(&trace->out);
	free(trace->tallies);
	free(trace);
}
