#include "views/answer.h"

#include "base/json.h"
#include "views/findings.h"
#include "views/leftovers.h"
#include "views/notices.h"

#define SCHEMA 1
/* Pids are used again, so a line of parents may be a loop. */
#define MOST_GENERATIONS 16

static void end_with_text(struct text *out, struct text *text, bool json)
{
	if (json) {
		json_string(out, "text", text_string(text));
		text_add(out, "}\n");
	} else {
		text_append(out, text->bytes, text->length);
	}
	text_free(text);
}

static void answer_on_run(struct text *out, const struct recording *recording,
			  struct check_options options, bool json, bool notes)
{
	struct verdicts verdicts = {0};
	struct text text = {0};

	options.is_asked = true;
	checks_run(&verdicts, recording->model, false, &options);
	checks_finish(&verdicts);
	if (!verdicts.findings.list.count ||
	    verdicts.findings.list.items[0]->severity == SEVERITY_NOTE)
		text_add(&text, "No findings so far.\n");
	findings_text(&text, "", &verdicts, notes, false);
	notices_of_gaps(&text, "", recording->model);
	notices_of_pools(&text, "", recording->model);
	if (json)
		report_json_members(out, recording, 1, &verdicts, notes);
	end_with_text(out, &text, json);
	findings_free(&verdicts.findings);
}

static const struct process *parent_of(const struct model *model, const struct process *child)
{
	for (size_t i = model->processes.count; i--;)
		if (model->processes.items[i]->pid == child->parent)
			return model->processes.items[i];
	return NULL;
}

static bool is_or_descends_from(const struct model *model, const struct process *process,
				const struct process *ancestor)
{
	for (int i = 0; process && process != ancestor && i < MOST_GENERATIONS; i++)
		process = parent_of(model, process);
	return process == ancestor;
}

static void answer_since(struct text *out, const struct model *model, const struct process *asker,
			 const struct moment *mark, struct check_options options, bool json,
			 bool notes)
{
	const struct moment *now = &asker->holdings->now;
	struct leftovers leftovers = {0};
	struct verdicts verdicts = {0};
	struct text text = {0};

	options.sites = SITES_NONE;
	options.failed_since_ns = MOST(mark->by[BY_TIME], 1);
	for (size_t i = 0; i < model->processes.count; i++) {
		const struct process *process = model->processes.items[i];

		if ((!process->ended || process->end_ns >= options.failed_since_ns) &&
		    is_or_descends_from(model, process, asker))
			checks_run_on(&verdicts, model, process, false, &options);
	}
	checks_finish(&verdicts);
	leftovers_add_since(&leftovers, model, asker, mark->by[BY_TIME]);
	leftovers_suppress(&leftovers, &options.suppressions);
	leftovers_sort(&leftovers);
	findings_text(&text, "", &verdicts, notes, false);
	leftovers_text(&text, &leftovers, notes);
	if (json) {
		json_number(out, "schema", SCHEMA);
		findings_json(out, &verdicts, notes);
		leftovers_json(out, &leftovers);
		json_number(out, "launches", now->by[BY_LAUNCHES] - mark->by[BY_LAUNCHES]);
		json_number(out, "calls", now->by[BY_CALLS] - mark->by[BY_CALLS]);
		json_number(out, "dropped", asker->dropped);
	}
	end_with_text(out, &text, json);
	leftovers_free(&leftovers);
	findings_free(&verdicts.findings);
}

void answer_question(struct text *out, const struct question *question,
		     const struct recording *recording, const struct check_options *options)
{
	const struct model *model = recording->model;
	const struct process *asker = map_get(&model->processes_by_image, question->image, 0);
	bool json = question->flags & QUESTION_JSON, notes = question->flags & QUESTION_NOTES;
	const struct moment *mark = NULL;

	if (!model->ledger) {
		text_add(
			out,
			"error\n`culens trace` and `culens profile` keep no findings while the program runs; use `culens run`\n");
		return;
	}
	if (question->has_mark && asker)
		mark = marks_find(&asker->holdings->marks, question->since);
	if (question->has_mark && !mark) {
		text_add(out, "error\nthere is no mark ");
		escape_quoted(out, question->since, strlen(question->since));
		text_format(out, " among the last %d of this process\n", MARKS_REMEMBERED);
		return;
	}
	text_add(out, json ? "ok\n{" : "ok\n");
	if (mark)
		answer_since(out, model, asker, mark, *options, json, notes);
	else
		answer_on_run(out, recording, *options, json, notes);
}
