/* culens report */
#include "views/report.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/setters.h"
#include "format/reader.h"

static const char usage[] = "Usage: culens report [OPTIONS] FILE...\n\n"
			    "Sums up recordings, including one that is still being written.";

struct report {
	bool json, all;
	const char *output;
	LIST(struct recording) recordings;
	LIST(struct reader *) readers; /* They own the tables. */
};

static int load(struct report *report, const char *path, struct error *err)
{
	struct recording recording = {.path = path};
	struct reader *reader;
	struct model *model;
	int rc = reader_create(path, &reader, err);

	if (rc < 0)
		return rc;
	model = model_create(reader_tables(reader), (struct observer){0});
	while (reader_next(reader, model_sink(model)))
		;
	model_finish(model);
	recording.model = model;
	recording.started_ns = reader_started_ns(reader);
	for (size_t i = 0; reader_problem(reader, i); i++) {
		complain("'%s' is incomplete: %s", path, reader_problem(reader, i));
		*list_push(&recording.problems) = reader_problem(reader, i);
	}
	*list_push(&report->recordings) = recording;
	*list_push(&report->readers) = reader;
	return 0;
}

static int print(const struct report *report, struct error *err)
{
	int fd = report->output ? open_text_file(report->output, err) : STDOUT_FILENO, rc;
	struct text text = {0};

	if (fd < 0)
		return fd;
	if (report->json)
		report_json(&text, report->recordings.items, report->recordings.count);
	else
		report_text(&text, report->recordings.items, report->recordings.count, report->all);
	rc = text_flush(&text, fd);
	text_free(&text);
	return rc < 0 && rc != -EPIPE ? error_set(err, -rc, "cannot write the report") : 0;
}

/* One file that cannot be read sets the status, but does not cost the others their report. */
static int report_on(struct report *report, const struct parsed *parsed)
{
	struct error err;
	int status = 0;

	for (size_t i = 0; i < parsed->files.count; i++)
		if (load(report, parsed->files.items[i], &err) < 0)
			status = fail(STATUS_BAD_INPUT, &err);
	if (report->recordings.count && print(report, &err) < 0)
		status = fail(STATUS_BAD_INPUT, &err);
	for (size_t i = 0; i < report->recordings.count; i++) {
		model_destroy((struct model *)report->recordings.items[i].model);
		free(report->recordings.items[i].problems.items);
		reader_destroy(report->readers.items[i]);
	}
	free(report->recordings.items);
	free(report->readers.items);
	return status;
}

int command_report(char **words)
{
	struct report report = {0};
	const struct option options[] = {
		{"json", 0, NULL, set_true, &report.json, "one JSON object"},
		{"all", 0, NULL, set_true, &report.all, "cut no list short"},
		{"output", 'o', "FILE", set_path, &report.output, "write the report to FILE"},
	};
	struct parsed parsed;
	struct error err;
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       &parsed, &err);

	for (char **file = parsed.command; file && *file; file++)
		*list_push(&parsed.files) = *file;
	if (rc == 0 && !parsed.files.count)
		rc = error_explain(&err, EINVAL,
				   "report needs a recording; `culens run` makes one");
	if (rc == 0)
		rc = report_on(&report, &parsed);
	else
		rc = rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	free(parsed.files.items);
	return rc;
}
