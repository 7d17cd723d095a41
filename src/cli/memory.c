/* culens memory */
#include "views/memory.h"

#include <errno.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/gathering.h"
#include "cli/watch.h"
#include "model/ledger.h"
#include "views/leftovers.h"

#define MOST_MARKS_LISTED 8

static const char usage[] = "Usage: culens memory [OPTIONS] (FILE | DIR)...\n\n"
			    "Shows who holds what: at the peak, at the end, and over time.";

static int show(const struct parsed *parsed, char *old_path, const struct reading_options *reading)
{
	struct recordings recordings = {0}, old = {0};
	struct text text = {0};
	/* The other run had other pids. */
	int status = recordings_load(&old, &old_path, old_path != NULL,
				     &(struct scope){.since_ns = reading->scope.since_ns});

	if (!status)
		status = recordings_load(&recordings, parsed->files.items, parsed->files.count,
					 &reading->scope);
	if (recordings.list.count) {
		if (reading->json)
			memory_json(&text, recordings.list.items, recordings.list.count,
				    old.list.items);
		else
			memory_text(&text, recordings.list.items, recordings.list.count,
				    old.list.items, reading->all);
		status |= reading_print(reading, &text);
	}
	recordings_free(&recordings);
	recordings_free(&old);
	return status;
}

static const char *add_mark(void *target, const char *text)
{
	struct span_names *names = target;

	if (names->to)
		*names = (struct span_names){0};
	*(names->from ? &names->to : &names->from) = text;
	return strlen(text) > RANGE_MAX_NAME ? "a name of up to 512 bytes" : NULL;
}

static int complain_of_mark(const struct recordings *recordings, const char *name,
			    const char *after)
{
	struct suggestion suggestion = {.typed = name, .length = strlen(name)};
	struct text others = {0};
	size_t listed = 0;

	for (size_t i = 0; i < recordings->list.count; i++) {
		const struct remarks *marks = &recordings->list.items[i].model->marks;

		for (size_t j = 0; j < marks->list.count; j++) {
			if (strcmp(marks->list.items[j].text, name) != 0)
				suggestion_consider(&suggestion, marks->list.items[j].text);
			if (listed++ < MOST_MARKS_LISTED)
				text_format(&others, "%s'%.60s'", listed > 1 ? ", " : "",
					    marks->list.items[j].text);
		}
	}
	if (!listed)
		complain("there is no mark '%s', nor any other; culens.mark() makes them", name);
	else if (after)
		complain("there is no mark '%s' after '%s'; the marks are %s%s", name, after,
			 text_string(&others), listed > MOST_MARKS_LISTED ? " and more" : "");
	else if (suggestion.best)
		complain("there is no mark '%s'; did you mean '%s'?", name, suggestion.best);
	else
		complain("there is no mark '%s'; the marks are %s%s", name, text_string(&others),
			 listed > MOST_MARKS_LISTED ? " and more" : "");
	text_free(&others);
	return STATUS_BAD_INPUT;
}

static int show_between(const struct parsed *parsed, const struct reading_options *reading)
{
	struct span_names names = reading->scope.between;
	struct recordings recordings = {0};
	enum span_stage furthest = SPAN_AHEAD;
	bool is_lost = false, is_trimmed = false;
	struct text text = {0};
	int status = recordings_load(&recordings, parsed->files.items, parsed->files.count,
				     &reading->scope);

	for (size_t i = 0; i < recordings.list.count; i++) {
		const struct model *model = recordings.list.items[i].model;

		furthest = MOST(furthest, ledger_span_stage(model->ledger));
		is_lost |= model->carried.lost_span;
		is_trimmed |= model->horizon_ns != 0;
	}
	if (is_lost) {
		complain("the first mark '%s' is among the calls that --max-size let go",
			 names.from);
		status = STATUS_BAD_INPUT;
	} else if (furthest == SPAN_CLOSED) {
		if (reading->json)
			between_json(&text, recordings.list.items, recordings.list.count);
		else
			between_text(&text, recordings.list.items, recordings.list.count,
				     reading->all);
		status |= reading_print(reading, &text);
	} else if (recordings.list.count) {
		status = furthest == SPAN_OPEN ? complain_of_mark(&recordings, names.to, names.from)
					       : complain_of_mark(&recordings, names.from, NULL);
		if (is_trimmed)
			complain("--max-size has let older calls go, and their marks with them");
	}
	recordings_free(&recordings);
	return status;
}

static int check_form(const struct reading_options *reading, bool diffs, bool watches,
		      uint64_t interval_ns, struct error *err)
{
	if (diffs + watches + !!reading->scope.between.from > 1)
		return error_explain(err, EINVAL, "choose one of --diff, --between and --watch");
	if (watches && reading->output)
		return error_explain(err, EINVAL,
				     "--watch writes to standard output, and takes no -o");
	if (!watches && interval_ns)
		return error_explain(err, EINVAL, "--interval goes with --watch");
	return 0;
}

int command_memory(char **words)
{
	struct reading_options reading = {0};
	uint64_t interval_ns = 0;
	char *old_path = NULL;
	bool watches = false;
	const struct option options[] = {
		{"diff", 0, "OLD", set_path, &old_path,
		 "what each site holds more or less than in OLD"},
		{"between", 0, "A B", add_mark, &reading.scope.between,
		 "what was acquired between two marks, and is still live"},
		{"watch", 0, NULL, set_true, &watches,
		 "follow a run: live memory by site, call rates and findings"},
		{"interval", 0, "TIME", set_time, &interval_ns, "between the frames of that (1 s)"},
		{"all", 0, NULL, set_true, &reading.all, "cut no list short"},
		READING_OPTIONS(reading),
	};
	struct parsed parsed;
	struct error err;
	int rc = recordings_parse_words(&(struct syntax){usage, options, ARRAY_SIZE(options), true},
					"memory", words, &parsed, &err);

	if (rc == 0)
		rc = check_form(&reading, old_path, watches, interval_ns, &err);
	if (rc == 0 && !watches)
		rc = gather_recordings(&parsed, &err);
	if (rc)
		rc = rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	else if (watches)
		rc = watch_recordings(&parsed, &reading, interval_ns ? interval_ns : SECOND);
	else if (reading.scope.between.from)
		rc = show_between(&parsed, &reading);
	else
		rc = show(&parsed, old_path, &reading);
	free(reading.scope.pids.items);
	free(parsed.files.items);
	return rc;
}
