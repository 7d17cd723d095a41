#include "base/json.h"
#include "views/call_table.h"
#include "views/findings.h"
#include "views/holders.h"
#include "views/names.h"
#include "views/notices.h"
#include "views/ranks.h"
#include "views/report.h"
#include "views/stack.h"
#include "views/threads.h"

#define SCHEMA 1

static void put_command(struct text *out, struct words command)
{
	json_open(out, "command", '[');
	for (size_t at = 0; at < command.size; at += strlen(command.bytes + at) + 1)
		json_string(out, NULL, command.bytes + at);
	text_char(out, ']');
}

static void put_ending(struct text *out, bool known, enum ending ending, int status)
{
	static const char *const names[] = {"running", "exited", "killed", "exec", "unknown"};

	json_string(out, "ending", known ? names[LEAST(ending, ENDING_UNKNOWN)] : NULL);
	if (known && ending == ENDING_EXITED)
		json_number(out, "status", status);
	if (known && ending == ENDING_KILLED) {
		json_open(out, "signal", '"');
		name_signal(out, status);
		text_char(out, '"');
	}
}

static void put_notes(struct text *out, const char *key, const struct model *model, uint32_t kinds)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < model->notes.list.count; i++) {
		const struct remark *note = &model->notes.list.items[i];

		if ((uint32_t)note->kind < 32 && kinds >> note->kind & 1)
			json_string(out, NULL, note->text);
	}
	text_char(out, ']');
}

bool recording_is_complete(const struct recording *recording)
{
	const struct model *model = recording->model;

	return !recording->problems.count && !model->dropped && !model->stop_reason &&
	       !model_has_note(model, NOTE_BLIND_SPOT);
}

static void put_recording(struct text *out, const struct recording *recording, size_t index)
{
	const struct model *model = recording->model;

	(void)index;
	json_open(out, NULL, '{');
	json_string(out, "path", recording->path);
	json_string(out, "host", model->host);
	put_command(out, model->command);
	json_number(out, "started", recording->started_ns / SECOND);
	json_number(out, "duration_ns", model->duration_ns);
	json_number(out, "calls_from_ns", model->horizon_ns);
	put_ending(out, model->finished, model->ending, model->status);
	json_bool(out, "stand_in", model_has_note(model, NOTE_STAND_IN));
	put_notes(out, "libraries", model, 1 << NOTE_LIBRARY | 1 << NOTE_STAND_IN);
	put_notes(out, "not_traced", model, 1 << NOTE_NOT_TRACED);
	put_notes(out, "blind_spots", model, 1 << NOTE_BLIND_SPOT);
	put_notes(out, "limits", model, 1 << NOTE_LIMIT);
	put_notes(out, "changed_by", model, 1 << NOTE_CHANGE);
	put_notes(out, "injections", model, 1 << NOTE_INJECTION);
	json_string(out, "stopped", model->stop_reason);
	json_open(out, "problems", '[');
	for (size_t i = 0; i < recording->problems.count; i++)
		json_string(out, NULL, recording->problems.items[i]);
	text_add(out, "]}");
}

static void begin_item(struct text *out, size_t recording)
{
	json_open(out, NULL, '{');
	json_number(out, "recording", recording);
}

static void put_processes(struct text *out, const struct recording *recording, size_t index)
{
	for (size_t i = 0; i < recording->model->processes.count; i++) {
		const struct process *process = recording->model->processes.items[i];

		begin_item(out, index);
		json_number(out, "pid", process->pid);
		json_number(out, "parent", process->parent);
		rank_json(out, process);
		put_command(out, process->command);
		name_title_json(out, process);
		json_number(out, "start_ns", process->start_ns);
		put_ending(out, process->ended, process->ending, process->status);
		json_number(out, "calls", process->calls);
		json_number(out, "dropped", process->dropped);
		text_char(out, '}');
	}
}

static void put_failures(struct text *out, const struct recording *recording, size_t index)
{
	const struct model *model = recording->model;

	for (size_t i = 0; i < model->failures.count; i++) {
		const struct failure *failure = model->failures.items[i];

		begin_item(out, index);
		json_string(out, "name", api_function_name(model->api, failure->function));
		json_open(out, "result", '"');
		name_result(out, model->api, failure->function, failure->result);
		text_char(out, '"');
		json_number(out, "count", failure->count);
		json_number(out, "injected", failure->injected);
		json_number(out, "first_ns", failure->first_ns);
		json_number(out, "first_pid", failure->first_pid);
		stack_json_led(out, "stack", NULL, failure->first_stack);
		text_char(out, '}');
	}
}

static void put_unfinished(struct text *out, const struct recording *recording, size_t index)
{
	const struct model *model = recording->model;

	for (size_t i = 0; i < model->unfinished.count; i++) {
		const struct open_call *open = &model->unfinished.items[i];

		begin_item(out, index);
		json_string(out, "name",
			    api_function_name(model->api, open->event.record->function));
		json_number(out, "pid", open->process->pid);
		json_number(out, "tid", open->event.record->tid);
		json_number(out, "start_ns", open->event.start_ns);
		text_char(out, '}');
	}
}

static void put_threads(struct text *out, const struct recording *recording, size_t index)
{
	threads_json(out, recording->model, index);
}

static void put_lines(struct text *out, const struct api_tables *api, const struct remarks *log,
		      size_t index)
{
	for (size_t i = 0; i < log->list.count; i++) {
		const struct remark *line = &log->list.items[i];

		begin_item(out, index);
		json_string(out, "api", api_library_name(api, line->library));
		json_string(out, "level", name_log_level(line->kind));
		json_string(out, "message", line->text);
		json_number(out, "count", line->count);
		text_char(out, '}');
	}
}

static void put_log(struct text *out, const struct recording *recording, size_t index)
{
	put_lines(out, recording->model->api, &recording->model->log, index);
}

static void put_library_log(struct text *out, const struct recording *recording, size_t index)
{
	put_lines(out, recording->model->api, &recording->model->library_log, index);
}

void report_closed_pools(struct text *out, const struct recording *recording, size_t index)
{
	struct closed_pool pools[MAX_CLOSED_POOLS];

	closed_pools_of(recording->model, pools);
	for (const struct closed_pool *closed = pools; closed->pool; closed++) {
		begin_item(out, index);
		json_string(out, "name", closed->pool->name);
		json_number(out, "bytes", closed->bytes);
		json_string(out, "setting", closed->pool->setting);
		text_char(out, '}');
	}
}

static const struct {
	const char *key;
	void (*put)(struct text *out, const struct recording *recording, size_t index);
} lists[] = {
	{"processes", put_processes},	  {"failed_calls", put_failures},
	{"unfinished", put_unfinished},	  {"driver_log", put_log},
	{"library_log", put_library_log}, {"closed_pools", report_closed_pools},
	{"threads", put_threads},	  {"recordings", put_recording},
};

void report_json_members(struct text *out, const struct recording *recordings, size_t count,
			 const struct verdicts *verdicts, bool all)
{
	struct call_table table = {0};
	uint64_t dropped = 0, own_calls = 0;
	bool complete = true;

	for (size_t i = 0; i < count; i++) {
		const struct model *model = recordings[i].model;

		call_table_add(&table, model->api, model->tallies);
		dropped += model->dropped + model->unwritten;
		own_calls += model->own_calls;
		complete &= recording_is_complete(&recordings[i]);
	}
	json_number(out, "schema", SCHEMA);
	json_open(out, "calls", '{');
	for (size_t i = 0; i < table.rows.count; i++)
		json_number(out, table.rows.items[i].name, table.rows.items[i].tally.calls);
	text_char(out, '}');
	json_number(out, "dropped", dropped);
	findings_json(out, verdicts, all);
	roll_json(out, &verdicts->roll, recordings);
	json_bool(out, "complete", complete);
	json_number(out, "own_calls", own_calls);
	for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
		json_open(out, lists[list].key, '[');
		for (size_t i = 0; i < count; i++)
			lists[list].put(out, &recordings[i], i);
		text_char(out, ']');
	}
	call_table_free(&table);
}

void report_json(struct text *out, const struct recording *recordings, size_t count,
		 const struct verdicts *verdicts, bool all)
{
	text_char(out, '{');
	report_json_members(out, recordings, count, verdicts, all);
	text_add(out, "}\n");
}
