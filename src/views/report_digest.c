/* Many recordings in a report: what they have in common, and the last calls of a few. */
#include "base/escape.h"
#include "views/digest.h"
#include "views/names.h"
#include "views/report.h"
#include "views/stack.h"
#include "views/threads.h"

#define COMMAND_LENGTH 100
#define MOST_ODD_SHOWN 2

typedef void line_writer(struct digest *digest, const struct recording *recording);

static void write_command(struct digest *digest, const struct recording *recording)
{
	name_run(&digest->draft, recording->model, COMMAND_LENGTH);
	digest_take(digest, recording, NULL);
}

static void write_endings(struct digest *digest, const struct recording *recording)
{
	for (size_t i = 0; i < recording->model->processes.count; i++) {
		const struct process *process = recording->model->processes.items[i];

		if (process->ended)
			name_ending(&digest->draft, process->ending, process->status);
		else
			text_add(&digest->draft, "its end is not recorded");
		digest_take(digest, recording, process);
	}
}

static void write_unfinished(struct digest *digest, const struct recording *recording)
{
	const struct model *model = recording->model;

	for (size_t i = 0; i < model->unfinished.count; i++) {
		const struct record *call = model->unfinished.items[i].event.record;
		const struct stack *stack = stacks_find(&model->stacks, record_stack(call));

		if (call->depth)
			continue;
		text_add(&digest->draft, api_function_name(model->api, call->function));
		if (stack) {
			text_add(&digest->draft, ", from ");
			stack_lead_text(&digest->draft, stack);
		}
		digest_take(digest, recording, model->unfinished.items[i].process);
	}
}

static void write_failures(struct digest *digest, const struct recording *recording)
{
	const struct model *model = recording->model;

	for (size_t i = 0; i < model->failures.count; i++) {
		const struct failure *failure = model->failures.items[i];

		text_format(&digest->draft,
			    "%s = ", api_function_name(model->api, failure->function));
		name_result(&digest->draft, model->api, failure->function, failure->result);
		if (failure->first_stack) {
			text_add(&digest->draft, ", first from ");
			stack_lead_text(&digest->draft, failure->first_stack);
		}
		text_char(&digest->draft, '\n');
	}
	digest_take(digest, recording, NULL);
}

static void write_log(struct text *out, const struct model *model, const struct remarks *log)
{
	for (size_t i = 0; i < log->list.count; i++) {
		const struct remark *line = &log->list.items[i];

		text_format(out, "%s %s: ", api_library_name(model->api, line->library),
			    name_log_level(line->kind));
		escape_string(out, line->text);
		text_char(out, '\n');
	}
}

static void write_logs(struct digest *digest, const struct recording *recording)
{
	write_log(&digest->draft, recording->model, &recording->model->log);
	write_log(&digest->draft, recording->model, &recording->model->library_log);
	digest_take(digest, recording, NULL);
}

static const struct {
	const char *heading;
	line_writer *write;
} sections[] = {
	{"\nCommands\n", write_command},
	{"\nProcesses\n", write_endings},
	{"\nCalls in flight at the end\n", write_unfinished},
	{"\nFailed calls\n", write_failures},
	{"\nThe logs of the driver and the libraries\n", write_logs},
};

/* Returns whether it has any. */
static bool last_calls_of(struct text *out, const struct recording *recording)
{
	struct text heading = {0};
	size_t before = out->length;

	text_add(&heading, "\nLast calls in ");
	escape_string(&heading, recording->path);
	text_char(&heading, '\n');
	threads_text(out, text_string(&heading), "  ", recording->model, THREADS_BRIEF);
	text_free(&heading);
	return out->length > before;
}

/* Those of odd ranks, and of one other to compare them with. */
static void some_last_calls(struct text *out, const struct recording *recordings, size_t count,
			    const struct roll *roll)
{
	struct map tried = {0};

	for (size_t i = roll->oddities.count, shown = 0; i-- && shown < MOST_ODD_SHOWN;) {
		const struct seat *seat = roll->oddities.items[i].seat;

		if (seat && !map_put(&tried, (uintptr_t)seat->recording, 0, &tried))
			shown += last_calls_of(out, seat->recording);
	}
	for (size_t i = 0; i < count; i++)
		if (!map_get(&tried, (uintptr_t)&recordings[i], 0) &&
		    last_calls_of(out, &recordings[i]))
			break;
	map_free(&tried, NULL);
}

void report_digest(struct text *out, const struct recording *recordings, size_t count,
		   const struct roll *roll)
{
	text_grouped(out, count);
	text_add(out, " recordings (--all shows each)\n");
	digest_of_notices(out, "  ", recordings, count);
	for (size_t row = 0; row < ARRAY_SIZE(sections); row++) {
		struct digest digest = {0};

		for (size_t i = 0; i < count; i++)
			sections[row].write(&digest, &recordings[i]);
		digest_finish(&digest, out, sections[row].heading, "  ", count);
	}
	some_last_calls(out, recordings, count, roll);
}
