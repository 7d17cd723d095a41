/* culens export */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/judging.h"
#include "cli/recordings.h"
#include "cli/replacement.h"
#include "views/digest.h"
#include "views/export/feed.h"
#include "views/notices.h"

#define FORMAT_NAMES "perfetto, sqlite or folded"
#define WEIGHT_NAMES "time, gpu-time, host-time, bytes or bytes-at-end"

static const char usage[] =
	"Usage: culens export --format FORMAT -o OUT [OPTIONS] (FILE | DIR)...\n\n"
	"Writes recordings as a timeline for ui.perfetto.dev, as an SQLite database,\n"
	"or as folded stacks for a flame graph.";

static const struct format {
	const char *name;
	struct exporter *(*create)(const struct export_target *target);
	bool needs_file, is_text, has_weights;
} formats[] = {
	{"perfetto", .create = perfetto_create},
	{"sqlite", .create = sqlite_create, .needs_file = true},
	{"folded", .create = folded_create, .is_text = true, .has_weights = true},
};

static const char *const weights[WEIGHTS] = {
	[WEIGHT_TIME] = "time",
	[WEIGHT_GPU_TIME] = "gpu-time",
	[WEIGHT_HOST_TIME] = "host-time",
	[WEIGHT_BYTES] = "bytes",
	[WEIGHT_BYTES_AT_END] = "bytes-at-end",
};

struct export_options {
	const char *format_name, *weight_name, *output;
	const struct format *format;
	struct export_target target;
	struct feed_options feed;
	struct judging judging;
	bool all;
};

static const char *set_word(void *target, const char *text)
{
	*(const char **)target = text;
	return NULL;
}

static bool matches(struct suggestion *suggestion, const char *name)
{
	suggestion->length = strlen(suggestion->typed);
	suggestion_consider(suggestion, name);
	return !strcasecmp(suggestion->typed, name);
}

static int refuse(const char *option, const char *names, const struct suggestion *suggestion,
		  struct error *err)
{
	if (suggestion->best)
		return error_explain(err, EINVAL, "--%s needs %s, not '%s'; did you mean '%s'?",
				     option, names, suggestion->typed, suggestion->best);
	return error_explain(err, EINVAL, "--%s needs %s, not '%s'", option, names,
			     suggestion->typed);
}

static int choose(struct export_options *options, struct error *err)
{
	struct suggestion format = {.typed = options->format_name};
	struct suggestion weight = {.typed = options->weight_name};

	if (!format.typed)
		return error_explain(err, EINVAL, "export needs --format " FORMAT_NAMES);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (matches(&format, formats[i].name))
			options->format = &formats[i];
	if (!options->format)
		return refuse("format", FORMAT_NAMES, &format, err);
	if (!weight.typed)
		return 0;
	if (!options->format->has_weights)
		return error_explain(err, EINVAL, "--by goes with --format folded");
	for (options->target.weight = 0; options->target.weight < WEIGHTS; options->target.weight++)
		if (matches(&weight, weights[options->target.weight]))
			return 0;
	return refuse("by", WEIGHT_NAMES, &weight, err);
}

static int configure(struct export_options *to, char **words, struct parsed *parsed,
		     struct error *err)
{
	const struct option options[] = {
		{"format", 'f', "FORMAT", set_word, &to->format_name, FORMAT_NAMES},
		{"output", 'o', "OUT", set_path, &to->output,
		 "the file to write; - (the default) is standard output"},
		{"by", 0, "WEIGHT", set_word, &to->weight_name, "for folded: " WEIGHT_NAMES},
		{"since", 0, "TIME", set_time, &to->feed.scope.since_ns,
		 "only what happened from this time on (1.5, 20ms)"},
		{"until", 0, "TIME", set_time, &to->feed.until_ns, "only events up to this time"},
		{"pid", 0, "PIDS", add_ids, &to->feed.scope.pids, "only these processes"},
		{"no-args", 0, NULL, set_false, &to->target.arguments,
		 "leave out the arguments of calls, for a smaller file"},
		{"all", 0, NULL, set_true, &to->all, "also the findings that are notes"},
		{"leaks", 0, "WHICH", set_leaks, &to->judging.checks.all_leaks, "as for report"},
		{"suppressions", 0, "FILE", add_suppression_file, &to->judging, "as for report"},
	};
	int rc = recordings_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true},
				  "export", words, parsed, err);

	if (rc == 0)
		rc = choose(to, err);
	if (rc)
		return rc;
	if (to->feed.scope.since_ns > to->feed.until_ns)
		return error_explain(err, EINVAL, "--since is later than --until");
	if (to->format->needs_file && replacement_is_stream(to->output))
		return error_explain(err, EINVAL,
				     "a database needs a regular file: name one with -o");
	return judging_prepare(&to->judging, err);
}

static int open_one(const char *path, struct reader **reader)
{
	struct error err;

	if (reader_create(path, reader, &err) == 0)
		return 0;
	return recordings_may_complain() ? fail(STATUS_BAD_INPUT, &err) : STATUS_BAD_INPUT;
}

static bool can_be_opened_again(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode);
}

/*
 * Times count from the start of the earliest, so each is looked at first. There may be more of them
 * than descriptors, and only a pipe stays open.
 */
static int look_at_all(struct recordings *recordings, const struct parsed *parsed,
		       int64_t *origin_ns)
{
	int status = 0;

	for (size_t i = 0; i < parsed->files.count; i++) {
		const char *path = parsed->files.items[i];
		struct reader *reader;
		int64_t started_ns;

		if (open_one(path, &reader)) {
			status = STATUS_BAD_INPUT;
			continue;
		}
		started_ns = reader_started_ns(reader);
		if (started_ns > 0 && (!*origin_ns || started_ns < *origin_ns))
			*origin_ns = started_ns;
		if (can_be_opened_again(path)) {
			reader_destroy(reader);
			reader = NULL;
		}
		*list_push(&recordings->readers) = reader;
		*list_push(&recordings->list) = (struct recording){.path = path};
	}
	return status;
}

static void explain_gaps(const struct recording *recording, bool lacks_gpu_times, bool is_brief)
{
	struct text notices = {0};

	for (size_t i = 0; !is_brief && i < recording->problems.count; i++)
		complain("'%s' is incomplete: %s", recording->path, recording->problems.items[i]);
	if (recording->model->scope.since_ns > recording->model->duration_ns &&
	    recordings_may_complain())
		complain("'%s' ends before the time of --since", recording->path);
	if (!is_brief)
		notices_of_gaps(&notices, PREFIX, recording->model);
	text_flush(&notices, STDERR_FILENO);
	text_free(&notices);
	if (lacks_gpu_times && recordings_may_complain())
		complain("'%s' lacks some GPU times; `culens profile` says which", recording->path);
}

/* Fails only where a file has gone since it was looked at. */
static int feed_all(struct feed *feed, const struct exporter *exporter,
		    struct recordings *recordings, bool is_brief, struct error *err)
{
	struct text notices = {0};

	for (size_t i = 0; i < recordings->list.count; i++) {
		struct recording *recording = &recordings->list.items[i];
		struct reader **reader = &recordings->readers.items[i];
		int rc = *reader ? 0 : reader_create(recording->path, reader, err);
		bool lacks_gpu_times;

		if (rc < 0 || exporter->failure(exporter))
			return rc;
		lacks_gpu_times = feed_recording(feed, *reader, recording);
		if (exporter->failure(exporter))
			return 0;
		explain_gaps(recording, lacks_gpu_times, is_brief);
	}
	if (is_brief)
		digest_of_notices(&notices, PREFIX, recordings->list.items, recordings->list.count);
	text_flush(&notices, STDERR_FILENO);
	text_free(&notices);
	return 0;
}

static int convert(const struct export_options *options, struct recordings *recordings,
		   struct error *err)
{
	struct exporter *exporter = options->format->create(&options->target);
	struct feed *feed = feed_create(exporter, options->feed);
	int rc = feed_all(feed, exporter, recordings,
			  recordings->list.count > DIGEST_FROM && !options->all, err);

	if (rc == 0 && !exporter->failure(exporter)) {
		struct verdicts verdicts = judging_check(&options->judging, recordings->list.items,
							 recordings->list.count);

		recordings_check_pids(recordings, &options->feed.scope.pids);
		feed_findings(feed, &verdicts, options->all);
		verdicts_free(&verdicts);
	}
	if (rc == 0)
		rc = exporter->finish(exporter, err);
	exporter->destroy(exporter);
	feed_destroy(feed);
	return rc == -EPIPE ? 0 : rc;
}

static int write_out(struct export_options *options, struct recordings *recordings,
		     struct error *err)
{
	struct replacement file;
	int rc = replacement_open(&file, options->output, err);

	if (rc < 0)
		return rc;
	options->target.name = options->output;
	options->target.fd = file.fd;
	options->target.path = file.draft;
	if (!options->format->is_text && isatty(file.fd))
		rc = error_explain(
			err, EINVAL,
			"this format is binary, and not for a terminal: name a file with -o");
	else
		rc = convert(options, recordings, err);
	if (rc == 0)
		return replacement_commit(&file, err);
	replacement_discard(&file);
	return rc;
}

int command_export(char **words)
{
	struct export_options options = {
		.output = "-", .target.arguments = true, .feed.until_ns = UINT64_MAX};
	struct recordings recordings = {0};
	struct parsed parsed;
	struct error err;
	int rc = configure(&options, words, &parsed, &err), status = 0;

	if (rc == 0)
		status = look_at_all(&recordings, &parsed, &options.feed.origin_ns);
	/* One file that cannot be read sets the status, but does not cost the others their export.
	 */
	if (recordings.list.count)
		rc = write_out(&options, &recordings, &err);
	if (rc < 0)
		status = fail(STATUS_BAD_INPUT, &err);
	recordings_free(&recordings);
	judging_free(&options.judging);
	free(options.feed.scope.pids.items);
	free(parsed.files.items);
	return status;
}
