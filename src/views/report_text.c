#include <time.h>

#include "base/escape.h"
#include "views/call_table.h"
#include "views/digest.h"
#include "views/findings.h"
#include "views/names.h"
#include "views/notices.h"
#include "views/ranks.h"
#include "views/report.h"
#include "views/stack.h"
#include "views/threads.h"

#define BRIEF_ROWS 20
#define COMMAND_LENGTH 100

static void title(struct text *out, const struct recording *recording)
{
	const struct model *model = recording->model;
	time_t started = recording->started_ns / SECOND;
	char when[64];
	struct tm utc;

	escape_string(out, recording->path);
	text_add(out, ": ");
	name_run(out, model, COMMAND_LENGTH);
	text_add(out, "\n  on ");
	escape_string(out, model->host ? model->host : "an unknown host");
	if (started && gmtime_r(&started, &utc) && strftime(when, sizeof(when), "%F %T UTC", &utc))
		text_format(out, " at %s", when);
	text_add(out, ", for ");
	text_duration(out, model->duration_ns);
	if (model->finished) {
		text_add(out, "; ");
		name_ending(out, model->ending, model->status);
	}
	text_char(out, '\n');
	for (size_t i = 0; i < recording->problems.count; i++)
		text_format(out, "  incomplete: %s\n", recording->problems.items[i]);
	notices_of_gaps(out, "  ", model);
	notices_of_pools(out, "  ", model);
}

static void process_row(struct text *out, const struct model *model, size_t index)
{
	const struct process *process = model->processes.items[index];

	rank_label(out, process, ": ");
	text_format(out, "%d ", process->pid);
	name_title(out, process, COMMAND_LENGTH / 2);
	text_add(out, ": ");
	text_count(out, process->calls, "call", "calls");
	if (process->dropped)
		text_format(out, " and %lu dropped", process->dropped);
	text_add(out, ", ");
	if (process->ended)
		name_ending(out, process->ending, process->status);
	else
		text_add(out, "its end is not recorded");
}

static void failure_row(struct text *out, const struct model *model, size_t index)
{
	const struct failure *failure = model->failures.items[index];

	text_format(out, "%s = ", api_function_name(model->api, failure->function));
	name_result(out, model->api, failure->function, failure->result);
	text_add(out, ", ");
	text_count(out, failure->count, "time", "times");
	if (failure->injected)
		text_format(out, " (%lu injected)", failure->injected);
	text_add(out, ", first at ");
	name_time(out, failure->first_ns);
	text_format(out, " in process %d", failure->first_pid);
	if (failure->first_stack) {
		text_add(out, ", from ");
		stack_lead_text(out, failure->first_stack);
	}
}

static void line_row(struct text *out, const struct remark *line)
{
	text_format(out, "%s: ", name_log_level(line->kind));
	escape_string(out, line->text);
	if (line->count > 1)
		text_format(out, " (%lu times)", line->count);
}

static void log_row(struct text *out, const struct model *model, size_t index)
{
	line_row(out, &model->log.list.items[index]);
}

static void library_log_row(struct text *out, const struct model *model, size_t index)
{
	const struct remark *line = &model->library_log.list.items[index];

	text_format(out, "%s ", api_library_name(model->api, line->library));
	line_row(out, line);
}

static void lines_left_out(struct text *out, const struct remarks *log)
{
	if (log->left_out)
		text_format(out, "  and %lu other lines, which `culens trace` shows\n",
			    log->left_out);
}

static void section(struct text *out, const char *heading, const struct model *model, size_t count,
		    size_t limit, void (*row)(struct text *, const struct model *, size_t))
{
	if (count)
		text_format(out, "\n%s\n", heading);
	for (size_t i = 0; i < LEAST(count, limit); i++) {
		text_add(out, "  ");
		row(out, model, i);
		text_char(out, '\n');
	}
	if (count > limit)
		text_format(out, "  and %zu more (--all shows them)\n", count - limit);
}

static void each_in_turn(struct text *out, const struct recording *recordings, size_t count,
			 bool all)
{
	size_t limit = all ? SIZE_MAX : BRIEF_ROWS;

	for (size_t i = 0; i < count; i++)
		title(out, &recordings[i]);
	for (size_t i = 0; i < count; i++) {
		const struct model *model = recordings[i].model;

		if (count > 1) {
			text_add(out, "\nIn ");
			escape_string(out, recordings[i].path);
			text_add(out, ":\n");
		}
		section(out, "Processes", model, model->processes.count, limit, process_row);
		threads_text(out, "\nLast calls, and calls in flight at the end\n", "  ", model,
			     all ? THREADS_ALL : THREADS_BRIEF);
		section(out, "Failed calls", model, model->failures.count, limit, failure_row);
		section(out, "The driver's log", model, model->log.list.count, limit, log_row);
		lines_left_out(out, &model->log);
		section(out, "The libraries' logs", model, model->library_log.list.count, limit,
			library_log_row);
		lines_left_out(out, &model->library_log);
	}
}

void report_text(struct text *out, const struct recording *recordings, size_t count,
		 const struct verdicts *verdicts, bool all, bool colour)
{
	struct call_table table = {0};
	uint64_t dropped = 0;

	if (!verdicts->findings.list.count ||
	    verdicts->findings.list.items[0]->severity == SEVERITY_NOTE)
		text_add(out, "No findings.\n");
	findings_text(out, "", verdicts, all, colour);
	text_char(out, '\n');
	roll_text(out, &verdicts->roll, all);
	if (count > DIGEST_FROM && !all)
		report_digest(out, recordings, count, &verdicts->roll);
	else
		each_in_turn(out, recordings, count, all);
	for (size_t i = 0; i < count; i++) {
		const struct model *model = recordings[i].model;

		call_table_add(&table, model->api, model->tallies);
		dropped += model->dropped + model->unwritten;
	}
	text_char(out, '\n');
	text_count(out, table.total.calls, "call", "calls");
	text_format(out, ": %lu failed, %lu dropped", table.total.failed, dropped);
	if (table.total.counted) {
		text_add(out, "; ");
		text_grouped(out, table.total.counted);
		text_add(out, " were queries, which are counted but not timed");
	}
	text_char(out, '\n');
	if (table.rows.count)
		call_table_text(out, &table);
	call_table_free(&table);
}
