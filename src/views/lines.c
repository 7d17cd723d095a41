#include "views/lines.h"

#include "base/json.h"
#include "views/arguments.h"
#include "views/colour.h"
#include "views/names.h"
#include "views/stack.h"

static void paint(struct text *out, const struct line_style *style, const char *colour)
{
	if (style->colour)
		text_add(out, colour);
}

/* "[pid]" for the main thread, and "[pid/tid]" for the others. */
static void begin_text(struct text *out, uint64_t ns, int pid, uint32_t tid)
{
	name_time(out, ns);
	text_add(out, " [");
	text_signed(out, pid);
	if (tid && tid != (uint32_t)pid) {
		text_char(out, '/');
		text_unsigned(out, tid);
	}
	text_add(out, "] ");
}

static void indent(struct text *out, const struct record *record)
{
	for (int depth = 0; depth < record->depth; depth++)
		text_add(out, "  ");
}

static void result_text(struct text *out, const struct line_style *style, const struct call *call)
{
	const struct record *record = call->event->record;

	if (call->state == CALL_VANISHED) {
		text_add(out, " = ? <returned, not recorded>");
	} else if (call->state != CALL_RETURNED) {
		paint(out, style, YELLOW);
		text_add(out, " <unfinished ...>");
		paint(out, style, PLAIN);
	} else {
		text_add(out, " = ");
		paint(out, style, call_failed(call) ? RED : "");
		name_result(out, style->api, record->function, record->result);
		paint(out, style, call_failed(call) ? PLAIN : "");
		text_add(out, record->flags & RECORD_INJECTED ? " (INJECTED)" : "");
	}
	if (call->state == CALL_RETURNED && !(record->flags & RECORD_UNTIMED)) {
		text_add(out, " <");
		text_duration(out, call->event->duration_ns);
		text_char(out, '>');
	}
}

static const char *next_log_line(const struct line_style *style, const struct call *call,
				 const char *previous)
{
	return style->call_log && call_failed(call)
		       ? record_log_line(style->api, call->event->record, previous)
		       : NULL;
}

void call_as_text(struct text *out, const struct line_style *style, const struct call *call,
		  bool resumed)
{
	const struct event *event = call->event;

	indent(out, event->record);
	text_add(out, resumed ? "<... resumed> " : "");
	text_add(out, event->record->flags & RECORD_OWN ? "(culens) " : "");
	paint(out, style, BOLD);
	text_add(out, api_text(style->api, call->function->name));
	paint(out, style, PLAIN);
	if (style->arguments) {
		text_char(out, '(');
		arguments_text(out, style->api, call->arguments, style->verbose);
		text_char(out, ')');
	}
	result_text(out, style, call);
}

static void call_text(struct text *out, const struct line_style *style, const struct call *call,
		      bool resumed)
{
	const struct event *event = call->event;

	begin_text(out, event->start_ns + (resumed ? event->duration_ns : 0), call->process->pid,
		   event->record->tid);
	call_as_text(out, style, call, resumed);
	text_char(out, '\n');
	for (const char *line = NULL; (line = next_log_line(style, call, line));) {
		paint(out, style, YELLOW);
		text_add(out, " | ");
		escape_string(out, line);
		paint(out, style, PLAIN);
		text_char(out, '\n');
	}
	if (style->stacks)
		stack_text_whole(out, " > ", call->stack, style->verbose);
}

static void begin_json(struct text *out, const char *type)
{
	text_char(out, '{');
	json_string(out, "type", type);
}

static void place_json(struct text *out, const struct event *event, const struct process *process)
{
	json_number(out, "pid", process->pid);
	if (event->record->tid)
		json_number(out, "tid", event->record->tid);
	json_number(out, "start_ns", event->start_ns);
}

void call_as_json(struct text *out, const struct line_style *style, const struct call *call)
{
	const struct api_tables *api = style->api;
	const struct record *record = call->event->record;

	json_string(out, "name", api_text(api, call->function->name));
	json_string(out, "api", api_library_name(api, call->function->library));
	place_json(out, call->event, call->process);
	if (call->state == CALL_RETURNED)
		json_number(out, "duration_ns", call->event->duration_ns);
	else
		json_string(out, "duration_ns", NULL);
	if (record->flags & RECORD_UNTIMED)
		json_bool(out, "timed", false);
	if (record->flags & RECORD_OWN)
		json_bool(out, "own", true);
	if (record->flags & RECORD_AWAITED)
		json_bool(out, "awaited", true);
	if (record->flags & RECORD_INJECTED)
		json_bool(out, "injected", true);
	if (record->depth)
		json_number(out, "depth", record->depth);
	if (style->arguments)
		arguments_json(out, api, call->arguments);
	if (call->state == CALL_RETURNED) {
		json_open(out, "result", '"');
		name_result(out, api, record->function, record->result);
		text_char(out, '"');
	} else {
		json_string(out, "result", NULL);
	}
	if (!next_log_line(style, call, NULL))
		return;
	json_open(out, "log", '[');
	for (const char *line = NULL; (line = next_log_line(style, call, line));)
		json_string(out, NULL, line);
	text_char(out, ']');
}

static void call_json(struct text *out, const struct line_style *style, const struct call *call)
{
	begin_json(out, call->state == CALL_BLOCKED ? "blocked" : "call");
	call_as_json(out, style, call);
	if (style->stacks && call->stack)
		stack_json_whole(out, "stack", call->stack);
	text_add(out, "}\n");
}

void line_for_call(struct text *out, const struct line_style *style, const struct call *call,
		   bool resumed)
{
	if (style->json)
		call_json(out, style, call);
	else
		call_text(out, style, call, resumed);
}

void line_for_log(struct text *out, const struct line_style *style, const struct event *event,
		  const struct process *process)
{
	const char *message = (const char *)event->record->payload;
	const char *library = api_library_name(style->api, event->record->function);
	size_t length = record_line_length(event->record);

	if (style->json) {
		begin_json(out, "log");
		json_string(out, "api", library);
		place_json(out, event, process);
		json_string(out, "level", name_log_level(event->record->result));
		json_next(out, "message");
		escape_json(out, message, length);
		text_add(out, "}\n");
		return;
	}
	begin_text(out, event->start_ns, process->pid, event->record->tid);
	if (event->record->function)
		indent(out, event->record);
	paint(out, style, YELLOW);
	text_format(out, "--- %s %s: ", library, name_log_level(event->record->result));
	escape_terminal(out, message, length);
	paint(out, style, PLAIN);
	text_char(out, '\n');
}

void line_for_drops(struct text *out, const struct line_style *style, const struct event *event,
		    const struct process *process)
{
	if (style->json) {
		begin_json(out, "dropped");
		place_json(out, event, process);
		json_number(out, "count", event->record->payload[0]);
		text_add(out, "}\n");
		return;
	}
	begin_text(out, event->start_ns, process->pid, 0);
	text_add(out, "+++ ");
	text_count(out, event->record->payload[0], "call", "calls");
	text_add(out, " dropped +++\n");
}

void line_for_mark(struct text *out, const struct line_style *style, const struct event *event,
		   const struct process *process)
{
	const char *name = record_second_string(event->record);

	if (style->json) {
		begin_json(out, "mark");
		place_json(out, event, process);
		json_string(out, "name", name);
		text_add(out, "}\n");
		return;
	}
	begin_text(out, event->start_ns, process->pid, event->record->tid);
	text_add(out, "--- mark: ");
	escape_string(out, name);
	text_char(out, '\n');
}

void line_for_end(struct text *out, const struct event *event, const struct process *process)
{
	begin_text(out, event->start_ns, process->pid, 0);
	text_add(out, "+++ ");
	name_ending(out, process->ending, process->status);
	text_add(out, " +++\n");
}
