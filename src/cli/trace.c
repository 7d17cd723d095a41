/* culens trace */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gathering.h"
#include "cli/live.h"
#include "format/merge.h"
#include "format/reader.h"
#include "views/notices.h"

static const char usage[] =
	"Usage: culens trace [OPTIONS] -- COMMAND...\n"
	"       culens trace [OPTIONS] FILE\n\n"
	"Shows a line for each CUDA call: of COMMAND, on standard error, or from a recording.";

static int configure(struct live_options *live, char **words, struct parsed *parsed,
		     struct error *err)
{
	struct trace_options *trace = &live->trace;
	struct filter *filter = &trace->filter;
	const struct option options[] = {
		{"trace", 'e', "LIST", add_expression, filter,
		 "only these: names, globs, %classes; after ! those to leave out"},
		{"failed-only", 'Z', NULL, set_true, &filter->failures_only,
		 "only calls that failed"},
		{"summary-only", 'c', NULL, set_true, &trace->table,
		 "a table of calls, errors and time"},
		{"pid", 0, "PIDS", add_ids, &filter->pids, "only these processes"},
		{"tid", 0, "TIDS", add_ids, &filter->tids, "only these threads"},
		{"since", 0, "TIME", set_time, &filter->since_ns,
		 "only calls from this time on (1.5, 20ms)"},
		{"until", 0, "TIME", set_time, &filter->until_ns, "only calls up to this time"},
		{"tail", 0, "N", set_count, &trace->tail, "only the last N calls"},
		{"own-calls", 0, NULL, set_true, &filter->own_calls,
		 "also the calls that culens itself made"},
		{"stack-trace", 'k', NULL, set_true, &trace->style.stacks,
		 "the stack of each call that acquires, releases, launches or fails"},
		{"verbose", 'v', NULL, set_true, &trace->style.verbose,
		 "cut no name, list or string short"},
		{"json", 0, NULL, set_true, &trace->style.json, "a JSON object on each line"},
		{"output", 'o', "FILE", set_path, &live->output,
		 "with COMMAND, also keep a recording"},
		LIVE_OPTIONS(*live),
	};
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       parsed, err);

	if (rc)
		return rc;
	if (parsed->command ? !*parsed->command || parsed->files.count : parsed->files.count != 1)
		return error_explain(
			err, EINVAL,
			"trace needs one recording, or a command after '--': culens trace -- python train.py");
	if (!parsed->command && live->output)
		return error_explain(
			err, EINVAL,
			"-o keeps a recording of a command; use --log-file for the text");
	if (!parsed->command && live->hook.command)
		return error_explain(err, EINVAL,
				     "--on-failure watches a command, not a recording");
	if (!parsed->command && (live->sync || live->injections.count))
		return error_explain(err, EINVAL, "%s changes a command, not a recording",
				     live->sync ? "--sync" : "--inject");
	if (trace->table && trace->tail != TRACE_NO_TAIL)
		return error_explain(err, EINVAL, "-c shows no lines, so --tail does not apply");
	if (filter->since_ns > filter->until_ns)
		return error_explain(err, EINVAL, "--since is later than --until");
	return 0;
}

static void explain_gaps(const char *path, const struct reader *reader, const struct model *model,
			 const struct trace_options *options)
{
	struct text notices = {0};
	uint64_t hidden = 0;

	for (size_t i = 0; reader_problem(reader, i); i++)
		complain("'%s' is incomplete: %s", path, reader_problem(reader, i));
	notices_of_gaps(&notices, PREFIX, model);
	text_flush(&notices, STDERR_FILENO);
	text_free(&notices);
	for (uint32_t function = 0; function < model->api->function_count; function++)
		if (filter_passes_function(&options->filter, model->api, function))
			hidden += model->tallies[function].counted;
	if (hidden && (!options->table || options->filter.tids.count))
		complain(
			"queries were only counted, and are not shown here (%lu); `culens run --all-calls` records them",
			hidden);
}

static int write_to_descriptor(void *fd, struct text *text)
{
	return text_flush(text, *(int *)fd);
}

static int replay(const char *path, struct reader *reader, const struct trace_options *options,
		  int fd, struct error *err)
{
	struct trace *trace = trace_create(options, (struct text_sink){write_to_descriptor, &fd});
	struct model *model = model_create(options->style.api, trace_observer(trace));
	struct merge *merge = merge_create(model_sink(model));
	int rc;

	merge_wait_for(merge, trace_awaits(options));
	while (reader_next(reader, merge_sink(merge)) && trace_flush(trace) == 0)
		;
	merge_finish(merge);
	model_finish(model);
	rc = trace_finish(trace);
	if (rc == 0)
		explain_gaps(path, reader, model, options);
	merge_destroy(merge);
	model_destroy(model);
	trace_destroy(trace);
	return rc < 0 && rc != -EPIPE ? error_set(err, -rc, "cannot write the trace") : 0;
}

static int trace_file(const char *path, struct live_options *options)
{
	struct reader *reader = NULL;
	struct error err;
	int rc, fd = STDOUT_FILENO;

	if (path_is_folder(path))
		rc = error_explain(
			&err, EISDIR,
			"'%s' is a folder: trace reads one recording, so name a file in it", path);
	else
		rc = reader_create(path, &reader, &err);
	if (rc == 0)
		rc = filter_compile(&options->trace.filter, reader_tables(reader), &err);
	if (rc == 0 && options->log_file)
		rc = fd = open_text_file(options->log_file, &err);
	if (rc >= 0) {
		options->trace.style.api = reader_tables(reader);
		options->trace.style.colour = wants_colour(fd);
		rc = replay(path, reader, &options->trace, fd, &err);
	}
	reader_destroy(reader);
	return rc < 0 ? fail(STATUS_BAD_INPUT, &err) : 0;
}

int command_trace(char **words)
{
	struct live_options live = LIVE_DEFAULTS;
	struct parsed parsed;
	struct error err;
	int rc;

	live.all_calls = live.trace.style.arguments = true;
	rc = configure(&live, words, &parsed, &err);
	if (rc == 0 && !parsed.command && !path_is_folder(parsed.files.items[0]))
		rc = gather_recordings(&parsed, &err);
	live.command = parsed.command;
	if (rc < 0)
		rc = fail(status_of_bad_usage(words), &err);
	else if (rc == OPTIONS_HELP_SHOWN)
		rc = 0;
	else
		rc = live.command ? live_run(&live) : trace_file(parsed.files.items[0], &live);
	filter_free(&live.trace.filter);
	free(parsed.files.items);
	return rc;
}
