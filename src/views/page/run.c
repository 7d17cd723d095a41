/* What ran and how it ended: recordings, processes, calls, failures and logs. */
#include "views/call_table.h"
#include "views/names.h"
#include "views/notices.h"
#include "views/page/parts.h"
#include "views/ranks.h"
#include "views/threads.h"

#define ROOM (3 * MIB / 2)
#define MOST_RECORDINGS 100
#define MOST_ROWS 1000
#define COMMAND_LENGTH 300

static void put_command(struct page *page, struct words command, bool has_ended, enum ending ending,
			int status)
{
	name_command(&page->words, command, COMMAND_LENGTH);
	page_words(page, "command");
	if (has_ended)
		name_ending(&page->words, ending, status);
	else
		text_add(&page->words, "its end is not recorded");
	page_words(page, "ending");
}

static void put_process(struct page *page, const void *model, size_t index)
{
	const struct process *process = ((const struct model *)model)->processes.items[index];

	json_number(page->out, "pid", process->pid);
	rank_label(&page->words, process, "");
	page_words(page, "rank");
	json_number(page->out, "calls", process->calls);
	json_number(page->out, "dropped", process->dropped);
	put_command(page, process_title(process), process->ended, process->ending, process->status);
}

static void put_failure(struct page *page, const void *context, size_t index)
{
	const struct model *model = context;
	const struct failure *failure = model->failures.items[index];

	page_name(page, "call", api_function_name(model->api, failure->function));
	name_result(&page->words, model->api, failure->function, failure->result);
	page_words(page, "result");
	json_number(page->out, "count", failure->count);
	json_number(page->out, "injected", failure->injected);
	json_number(page->out, "first_ns", failure->first_ns);
	json_number(page->out, "pid", failure->first_pid);
	page_stack(page, "stack", failure->first_stack);
}

/* The driver's lines come first, and then the libraries'. */
static void put_log_line(struct page *page, const void *context, size_t index)
{
	const struct model *model = context;
	const struct remark *line =
		index < model->log.list.count
			? &model->log.list.items[index]
			: &model->library_log.list.items[index - model->log.list.count];

	page_name(page, "api", api_library_name(model->api, line->library));
	json_string(page->out, "level", name_log_level(line->kind));
	page_name(page, "message", line->text);
	json_number(page->out, "count", line->count);
}

/* One that only --since has narrowed is no different from the rest of the page. */
static void put_window(struct text *out, struct time_window window, uint64_t since_ns)
{
	if (window.from_ns <= since_ns && window.until_ns == UINT64_MAX)
		return;
	json_open(out, "window", '{');
	json_number(out, "from_ns", window.from_ns);
	if (window.until_ns != UINT64_MAX)
		json_number(out, "until_ns", MOST(window.from_ns, window.until_ns));
	text_char(out, '}');
}

static void put_recording(struct page *page, const void *recordings, size_t index)
{
	const struct recording *recording = (const struct recording *)recordings + index;
	const struct model *model = recording->model;
	size_t room = ROOM / 3 / LEAST(page->input->count, MOST_RECORDINGS);

	page_name(page, "path", recording->path);
	page_name(page, "host", model->host);
	json_number(page->out, "started", recording->started_ns / SECOND);
	json_number(page->out, "duration_ns", model->duration_ns);
	json_bool(page->out, "is_trimmed", model->horizon_ns);
	put_window(page->out, page->input->windows[index], model->scope.since_ns);
	put_command(page, model->command, model->finished, model->ending, model->status);
	for (size_t i = 0; i < recording->problems.count; i++)
		text_format(&page->words, "incomplete: %s\n", recording->problems.items[i]);
	notices_of_gaps(&page->words, "", model);
	notices_of_pools(&page->words, "", model);
	page_words(page, "notices");
	threads_text(&page->words, "", "", model, page->input->all ? THREADS_ALL : THREADS_BRIEF);
	page_words(page, "threads");
	page_list(page, (struct page_list){"processes", MOST_ROWS, room, put_process}, model,
		  model->processes.count);
	page_list(page, (struct page_list){"failures", MOST_ROWS, room, put_failure}, model,
		  model->failures.count);
	page_list(page, (struct page_list){"log", MOST_ROWS, room, put_log_line}, model,
		  model->log.list.count + model->library_log.list.count);
	json_number(page->out, "log_left_out", model->log.left_out + model->library_log.left_out);
}

static void put_call(struct page *page, const void *rows, size_t index)
{
	const struct call_row *row = (const struct call_row *)rows + index;

	page_name(page, "name", row->name);
	json_number(page->out, "calls", row->tally.calls);
	json_number(page->out, "timed", row->tally.calls - row->tally.counted);
	json_number(page->out, "failed", row->tally.failed);
	json_number(page->out, "total_ns", row->tally.time_ns);
}

static void put_unread(struct page *page, const void *errors, size_t index)
{
	page_name(page, "reason", ((const struct error *)errors)[index].message);
}

void page_run(struct page *page)
{
	const struct page_input *input = page->input;
	struct call_table table = {0};
	uint64_t dropped = 0;

	for (size_t i = 0; i < input->count; i++) {
		const struct model *model = input->recordings[i].model;

		call_table_add(&table, model->api, model->tallies);
		dropped += model->dropped + model->unwritten;
	}
	json_number(page->out, "since_ns", input->recordings->model->scope.since_ns);
	json_bool(page->out, "has_chosen_pids", input->recordings->model->scope.pids.count);
	json_number(page->out, "call_count", table.total.calls);
	json_number(page->out, "failed", table.total.failed);
	json_number(page->out, "dropped", dropped);
	page_list(page, (struct page_list){"calls", SIZE_MAX, 448 * KIB, put_call},
		  table.rows.items, table.rows.count);
	page_list(page, (struct page_list){"recordings", MOST_RECORDINGS, ROOM, put_recording},
		  input->recordings, input->count);
	page_list(page, (struct page_list){"unread", MOST_RECORDINGS, 64 * KIB, put_unread},
		  input->unread, input->unread_count);
	call_table_free(&table);
}
