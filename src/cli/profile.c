/* culens profile */
#include "views/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gathering.h"
#include "cli/live.h"
#include "cli/recordings.h"
#include "views/digest.h"
#include "views/notices.h"

static const char usage[] =
	"Usage: culens profile [OPTIONS] -- COMMAND...\n"
	"       culens profile [OPTIONS] (FILE | DIR)...\n\n"
	"Says where the time went, on the host and on the GPU, and what bounds the program.\n"
	"With COMMAND it keeps a recording, and writes to standard error.";

static int configure(struct live_options *live, struct ids *pids, char **words,
		     struct parsed *parsed, struct error *err)
{
	const struct option options[] = {
		{"output", 'o', "FILE", set_path, &live->output,
		 "with COMMAND, the recording (COMMAND.%h.%p.culens); else the summary"},
		WINDOW_OPTIONS(*live),
		{"json", 0, NULL, set_true, &live->json, "one JSON object"},
		{"all", 0, NULL, set_true, &live->all_notes, "cut no list short"},
		{"pid", 0, "PIDS", add_ids, pids, "of a recording, only these processes"},
		RECORDING_OPTIONS(*live),
	};
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       parsed, err);

	if (rc)
		return rc;
	if (parsed->command ? !*parsed->command || parsed->files.count : !parsed->files.count)
		return error_explain(
			err, EINVAL,
			"profile needs recordings, or a command after '--': culens profile -- python train.py");
	if (parsed->command && pids->count)
		return error_explain(err, EINVAL, "--pid chooses from a recording, not a command");
	if (!parsed->command && live->log_file)
		return error_explain(err, EINVAL, "--log-file goes with a command; use -o");
	return live_check_window(live, err);
}

static void tell_of_gaps(const struct recordings *recordings, bool all)
{
	bool is_brief = recordings->list.count > DIGEST_FROM && !all;
	struct text notices = {0};
	size_t start;

	if (is_brief)
		digest_of_notices(&notices, PREFIX, recordings->list.items, recordings->list.count);
	for (size_t i = 0; !is_brief && i < recordings->list.count; i++)
		notices_of_gaps(&notices, PREFIX, recordings->list.items[i].model);
	start = notices.length;
	profile_notices(&notices, PREFIX, recordings->profile);
	if (is_brief)
		digest_cut_short(&notices, start, PREFIX);
	text_flush(&notices, STDERR_FILENO);
	text_free(&notices);
}

static int profile_files(const struct parsed *parsed, const struct live_options *options,
			 struct ids pids)
{
	struct recordings recordings = {.profile = profile_create(live_window(options), pids)};
	struct reading_options reading = {.output = options->output, .scope.pids = pids};
	int status = recordings_load(&recordings, parsed->files.items, parsed->files.count,
				     &reading.scope);
	struct text text = {0};

	if (recordings.list.count) {
		if (options->json)
			profile_json(&text, recordings.profile, recordings.list.items);
		else
			profile_text(&text, recordings.profile, recordings.list.items,
				     options->all_notes,
				     !options->output && wants_colour(STDOUT_FILENO));
		status |= reading_print(&reading, &text);
		tell_of_gaps(&recordings, options->all_notes);
	}
	recordings_free(&recordings);
	return status;
}

int command_profile(char **words)
{
	struct live_options live = LIVE_DEFAULTS;
	struct parsed parsed;
	struct ids pids = {0};
	struct error err;
	int rc;

	live.gpu_times = true;
	live.summary = SUMMARY_OF_TIME;
	live.trace.filter.level = LEVEL_CRITICAL;
	rc = configure(&live, &pids, words, &parsed, &err);
	if (rc == 0)
		rc = gather_recordings(&parsed, &err);
	live.command = parsed.command;
	if (rc < 0)
		rc = fail(status_of_bad_usage(words), &err);
	else if (rc == OPTIONS_HELP_SHOWN)
		rc = 0;
	else
		rc = live.command ? live_run(&live) : profile_files(&parsed, &live, pids);
	filter_free(&live.trace.filter);
	free(pids.items);
	free(parsed.files.items);
	return rc;
}
