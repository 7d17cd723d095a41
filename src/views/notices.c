#include "views/notices.h"

#include "base/escape.h"
#include "views/holders.h"
#include "views/launchers.h"
#include "views/names.h"
#include "views/threads.h"

#define MAX_LISTED 8
#define COMMAND_LENGTH 60

bool model_has_note(const struct model *model, enum note_kind kind)
{
	for (size_t i = 0; i < model->notes.list.count; i++)
		if (model->notes.list.items[i].kind == (int)kind)
			return true;
	return false;
}

static void list_not_traced(struct text *out, const char *prefix, const struct model *model)
{
	size_t count = 0;

	for (size_t i = 0; i < model->notes.list.count; i++) {
		const struct remark *note = &model->notes.list.items[i];

		if (note->kind != NOTE_NOT_TRACED || ++count > MAX_LISTED)
			continue;
		if (count == 1)
			text_format(out,
				    "%slooked up but not traced, being unknown to this culens:",
				    prefix);
		text_add(out, count == 1 ? " " : ", ");
		escape_string(out, note->text);
	}
	if (count > MAX_LISTED)
		text_format(out, " and %zu more", count - MAX_LISTED);
	text_add(out, count ? "\n" : "");
}

static void list_survivors(struct text *out, const char *prefix, const struct model *model)
{
	for (size_t i = 0; i < model->processes.count; i++) {
		const struct process *process = model->processes.items[i];

		if (!process->ended || process->ending != ENDING_RUNNING)
			continue;
		text_format(out, "%sprocess %d (", prefix, process->pid);
		name_title(out, process, COMMAND_LENGTH);
		text_add(out, ") was still running at the end, and is traced no further\n");
	}
}

static void state_loss(struct text *out, const char *prefix, const struct model *model)
{
	if (model->dropped) {
		text_add(out, prefix);
		text_count(out, model->dropped, "call was", "calls were");
		text_add(
			out,
			" dropped: culens did not keep up, or a limit in its manual was reached\n");
	}
	if (model->stop_reason) {
		text_format(out, "%srecording stopped early because ", prefix);
		escape_string(out, model->stop_reason);
		text_add(out, model->finished ? ": " : ": at least ");
		text_count(out, model->unwritten, "call was", "calls were");
		text_add(out, " dropped\n");
	}
}

static void state_horizon(struct text *out, const char *prefix, const struct model *model)
{
	if (!model->horizon_ns)
		return;
	text_format(out, "%sto stay within --max-size, the recording has single calls only from ",
		    prefix);
	name_time(out, model->horizon_ns);
	if (model->scope.since_ns)
		text_add(out, " s on, and --since cannot start earlier\n");
	else if (model->left_out.count)
		text_add(
			out,
			" s on, and with --pid the tables of calls and failed calls have only those\n");
	else
		text_add(out, " s on; `report` and `memory` are of the whole run\n");
}

/* With --host, a launcher's own process is recorded. */
static bool saw_no_cuda(const struct model *model)
{
	for (size_t i = 0; i < model->processes.count; i++)
		if (model->processes.items[i]->calls || model->processes.items[i]->dropped)
			return false;
	return model->finished && !model->left_out.count && !model->stop_reason &&
	       !model->scope.since_ns;
}

void notices_of_gaps(struct text *out, const char *prefix, const struct model *model)
{
	if (model->finished && !model->processes.count && !model->left_out.count)
		text_format(out, "%sno process used CUDA%s\n", prefix,
			    model_has_note(model, NOTE_BLIND_SPOT) ? ", as far as culens could see"
								   : "");
	if (saw_no_cuda(model))
		launchers_advise(out, prefix, model->command);
	for (size_t i = 0; i < model->notes.list.count; i++) {
		const struct remark *note = &model->notes.list.items[i];

		if (note->kind == NOTE_BLIND_SPOT || note->kind == NOTE_LIMIT ||
		    note->kind == NOTE_CHANGE || note->kind == NOTE_INJECTION) {
			text_add(out, prefix);
			escape_string(out, note->text);
			text_add(
				out,
				note->kind == NOTE_CHANGE
					? " was on, so the program may behave otherwise without culens\n"
					: "\n");
		}
	}
	if (model_has_note(model, NOTE_STAND_IN))
		text_format(out, "%sthis ran on the stand-in driver, not on a GPU\n", prefix);
	state_horizon(out, prefix, model);
	list_not_traced(out, prefix, model);
	list_survivors(out, prefix, model);
	state_loss(out, prefix, model);
}

void notices_of_pools(struct text *out, const char *prefix, const struct model *model)
{
	struct closed_pool pools[MAX_CLOSED_POOLS];

	closed_pools_of(model, pools);
	for (const struct closed_pool *closed = pools; closed->pool; closed++) {
		text_format(out, "%sculens cannot see into %s's pool (", prefix,
			    closed->pool->name);
		text_rough_size(out, (double)closed->bytes);
		text_format(out, "); %s makes each allocation visible\n", closed->pool->setting);
	}
}

void notices_of_run(struct text *out, const char *prefix, const struct model *model,
		    const char *path)
{
	uint64_t calls = 0, failed = 0;

	for (uint32_t function = 0; function < model->api->function_count; function++) {
		calls += model->tallies[function].calls;
		failed += model->tallies[function].failed;
	}
	threads_text(out, "", prefix, model, THREADS_AFTER_RUN);
	if (!model->processes.count)
		return;
	text_add(out, prefix);
	text_count(out, calls, "call", "calls");
	text_add(out, " from ");
	text_count(out, model->processes.count, "process", "processes");
	text_add(out, ", ");
	text_grouped(out, failed);
	text_add(out, " failed; see `culens report ");
	escape_string(out, path);
	text_add(out, "`\n");
}
