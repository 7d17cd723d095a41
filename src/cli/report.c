/* culens report */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/judging.h"
#include "cli/recordings.h"
#include "cli/replacement.h"
#include "views/findings.h"
#include "views/page/page.h"

static const char usage[] =
	"Usage: culens report [OPTIONS] (FILE | DIR)...\n\n"
	"Gives the findings in recordings and sums them up, even one that is still being written.";

/* A page holds source, so it must not take on the mode of an earlier file. Frees the text. */
static int save_page(const char *path, struct text *page)
{
	struct replacement file;
	struct error err;
	int rc = replacement_open(&file, path, &err);

	if (rc == 0) {
		rc = text_flush(page, file.fd);
		if (rc == 0) {
			rc = replacement_commit(&file, &err);
		} else {
			replacement_discard(&file);
			rc = rc == -EPIPE ? 0 : error_set(&err, -rc, "cannot write '%s'", path);
		}
	}
	text_free(page);
	return rc < 0 ? fail(STATUS_BAD_INPUT, &err) : 0;
}

static int report_on(const struct recordings *recordings, const struct reading_options *reading,
		     const struct judging *judging, bool html)
{
	const struct recording *list = recordings->list.items;
	size_t count = recordings->list.count;
	struct verdicts verdicts = judging_check(judging, list, count);
	struct text text = {0};
	int status;

	if (judging->writes_suppressions)
		findings_as_suppressions(&text, &verdicts, reading->all);
	else if (html)
		page_html(&text, &(struct page_input){list, count, &verdicts, recordings->profile,
						      recordings->courses, recordings->launched,
						      reading->all, recordings->unread.items,
						      recordings->unread.count,
						      recordings->windows.items});
	else if (reading->json)
		report_json(&text, list, count, &verdicts, reading->all);
	else
		report_text(&text, list, count, &verdicts, reading->all,
			    !reading->output && wants_colour(STDOUT_FILENO));
	status = html && reading->output ? save_page(reading->output, &text)
					 : reading_print(reading, &text);
	if (!status)
		status = judging_status(judging, &verdicts, list, count);
	verdicts_free(&verdicts);
	return status;
}

static int check_form(const struct reading_options *reading, const struct judging *judging,
		      bool html, struct error *err)
{
	if (html && reading->json)
		return error_explain(err, EINVAL, "choose one of --html and --json");
	if (judging->writes_suppressions && (html || reading->json))
		return error_explain(err, EINVAL, "--gen-suppressions writes no %s",
				     html ? "HTML" : "JSON");
	if (html && (!reading->output || !strcmp(reading->output, "-")) && isatty(STDOUT_FILENO))
		return error_explain(err, EINVAL, "--html is for a browser: add -o report.html");
	return 0;
}

static struct recordings recordings_for_page(const struct scope *scope)
{
	struct time_window window = {scope->since_ns, UINT64_MAX};

	return (struct recordings){.profile = profile_create(window, scope->pids),
				   .courses = courses_create(),
				   .launched = launched_create()};
}

int command_report(char **words)
{
	struct reading_options reading = {0};
	struct judging judging = {0};
	bool html = false;
	const struct option options[] = {
		{"all", 0, NULL, set_true, &reading.all, "show notes, and cut no list short"},
		{"html", 0, NULL, set_true, &html,
		 "one page for a browser, which quotes source lines"},
		READING_OPTIONS(reading),
		JUDGING_OPTIONS(judging),
	};
	struct recordings recordings = {0};
	struct parsed parsed;
	struct error err;
	int rc = recordings_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true},
				  "report", words, &parsed, &err);
	int status = 0, verdict = 0;

	if (rc == 0)
		rc = check_form(&reading, &judging, html, &err);
	if (rc == 0 && html)
		recordings = recordings_for_page(&reading.scope);
	if (rc == 0)
		rc = judging_prepare(&judging, &err);
	if (rc == 0)
		status = recordings_load(&recordings, parsed.files.items, parsed.files.count,
					 &reading.scope);
	else if (rc < 0)
		status = fail(STATUS_BAD_INPUT, &err);
	/* One file that cannot be read sets the status, but does not cost the others their report.
	 */
	if (recordings.list.count)
		verdict = report_on(&recordings, &reading, &judging, html);
	recordings_free(&recordings);
	judging_free(&judging);
	free(reading.scope.pids.items);
	free(parsed.files.items);
	return status ? status : verdict;
}
