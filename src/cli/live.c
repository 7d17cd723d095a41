#include "cli/live.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"
#include "cli/cli.h"
#include "cli/failures.h"
#include "cli/herald.h"
#include "cli/log_queue.h"
#include "cli/naming.h"
#include "cli/paths.h"
#include "cli/questions.h"
#include "cli/refuge.h"
#include "cli/trimmer.h"
#include "recorder/obstacle.h"
#include "recorder/recorder.h"
#include "views/findings.h"
#include "views/notices.h"
#include "views/profile.h"
#include "views/ranks.h"

struct live {
	const struct live_options *options;
	char *agent, *witness, *path;
	struct writer *writer; /* NULL without a recording. */
	struct trimmer trimmer;
	bool stop_announced;
	int log_fd;
	char prefix[48]; /* Of the lines on findings. Guests share their log, so it names them. */
	struct log_queue *queue;
	struct trace *trace; /* NULL without a log, as is the next. */
	struct merge *merge;
	struct model *model;
	struct event_sink viewer;
	struct failures *failures;
	struct questions *questions;
	struct herald herald;
	bool is_settled;	 /* At the last mark, no frame lacked its name. */
	struct profile *profile; /* NULL unless that is the summary. */
	struct event_sink profiler;
};

int live_check_window(const struct live_options *options, struct error *err)
{
	if (!options->duration_ns)
		return error_explain(err, EINVAL, "--duration 0 leaves nothing to profile");
	if (!options->gpu_times && (options->delay_ns || options->duration_ns != UINT64_MAX))
		return error_explain(err, EINVAL, "--delay and --duration go with --gpu-times");
	return 0;
}

struct time_window live_window(const struct live_options *options)
{
	return (struct time_window){
		options->delay_ns,
		options->delay_ns + LEAST(options->duration_ns, UINT64_MAX - options->delay_ns)};
}

static void pass_mark(struct live *live, const struct event *mark)
{
	live->is_settled = !mark->record->result;
	if (live->trace)
		trace_flush(live->trace);
	if (live->is_settled)
		trimmer_tend(&live->trimmer);
	if (!live->questions || !questions_are_due(live->questions, mark))
		return;
	/* The program may go on to read the file. */
	if (live->writer)
		writer_flush(live->writer);
	questions_answer(live->questions, mark,
			 &(struct recording){.path = live->path, .model = live->model},
			 &live->options->judging.checks);
}

static void take(void *context, const struct event *events, size_t count)
{
	struct live *live = context;
	bool is_mark = events->record->kind == RECORD_MARK;

	if (live->writer)
		writer_add(live->writer, events, count);
	if (unlikely(is_mark) && live->writer && log_queue_is_filling(live->queue))
		writer_flush(live->writer);
	live->viewer.take(live->viewer.context, events, count);
	if (live->profile)
		live->profiler.take(live->profiler.context, events, count);
	failures_take(live->failures, events, count);
	if (unlikely(is_mark))
		pass_mark(live, events);
	if (live->writer && unlikely(writer_wants_carry(live->writer)) &&
	    writer_begin_carry(live->writer, live->model->duration_ns)) {
		trimmer_carry(&live->trimmer);
		writer_end_carry(live->writer);
	}
}

static void tell_findings(struct live *live)
{
	struct text_sink log = log_queue_sink(live->queue);
	struct text lines = {0};

	if (live->options->summary != SUMMARY_OF_FINDINGS || !live->is_settled ||
	    (live->options->guest && live->log_fd == STDERR_FILENO))
		return;
	naming_prefix(live->prefix, sizeof(live->prefix), live->model);
	herald_tend(&live->herald, &lines, live->prefix, live->model,
		    &live->options->judging.checks, wants_colour(live->log_fd));
	if (lines.length)
		log.write(log.context, &lines);
	text_free(&lines);
}

static void flush(void *context)
{
	struct live *live = context;
	const char *reason;
	uint64_t lost;

	failures_tend(live->failures);
	if (!live->writer)
		return;
	writer_flush(live->writer);
	reason = writer_stopped(live->writer, &lost);
	if (reason && !live->stop_announced)
		complain("recording stops here because %s; the program runs on", reason);
	live->stop_announced = reason;
	tell_findings(live);
}

static void open_channel(void *context, const char *folder, int64_t began_ns)
{
	struct live *live = context;

	failures_listen(live->failures, folder, began_ns);
	live->questions = questions_create(folder);
	if (!live->options->guest)
		naming_record_launch((struct event_sink){take, live});
}

static bool hear(void *context, const struct timebase *timebase)
{
	return questions_tend(((struct live *)context)->questions, timebase);
}

static int open_log(struct live *live, struct error *err)
{
	char *path;
	int rc = path_expand(live->options->log_file,
			     live->options->guest ? live->options->guest : getpid(), &path, err);

	if (rc < 0)
		return rc;
	/* Under `culens env` it is shared by all processes. */
	rc = live->options->guest ? append_to_text_file(path, err) : naming_open_log(path, err);
	free(path);
	if (rc >= 0)
		live->log_fd = rc;
	return LEAST(rc, 0);
}

static int open_files(struct live *live, struct error *err)
{
	const struct live_options *options = live->options;
	struct disk_limits disk = options->disk;
	bool output = options->output || options->summary;
	const char *folder =
		output && !options->output ? refuge_folder(options->tmpdir, &disk) : NULL;
	int rc = path_of_agent(options->host, &live->agent, err);

	if (rc == 0)
		rc = path_of_part("cl-witness", &live->witness, err);
	if (rc == 0 && output)
		rc = naming_choose(options->output, folder, options->command[0], options->guest,
				   &live->path, err);
	/* A mistyped command must not push the oldest recording out. */
	if (rc == 0 && output && (options->guest || command_exists(options->command[0])))
		rc = writer_create(live->path, &api_builtin, disk, &live->writer, err);
	naming_release(live->path);
	if (rc == 0 && options->log_file)
		rc = open_log(live, err);
	/* Nobody is there to correct it and start again, and the recording matters more. */
	if (rc < 0 && options->guest && live->writer) {
		complain("%s; process %d is recorded all the same", err->message, options->guest);
		rc = 0;
	}
	return rc;
}

static void connect_views(struct live *live, struct trace_options *trace)
{
	bool logs = trace->filter.level != LEVEL_CRITICAL;

	trace->live = true;
	trace->style.api = &api_builtin;
	trace->style.colour = wants_colour(live->log_fd);
	live->queue = log_queue_create(live->log_fd);
	live->trace = logs ? trace_create(trace, log_queue_sink(live->queue)) : NULL;
	live->model = model_create(&api_builtin,
				   logs ? trace_observer(live->trace) : (struct observer){0});
	if (live->options->summary == SUMMARY_OF_FINDINGS || live->writer)
		model_keep_holdings(live->model, (struct scope){0});
	if (live->options->summary == SUMMARY_OF_TIME) {
		live->profile = profile_create(WHOLE_RUN, (struct ids){0});
		live->profiler = profile_begin(live->profile, live->model);
	}
	live->trimmer = (struct trimmer){live->writer, .model = live->model};
	live->viewer = live->writer ? trimmer_sink(&live->trimmer) : model_sink(live->model);
	if (logs) {
		live->trimmer.ahead = live->merge = merge_create(live->viewer);
		live->viewer = merge_sink(live->merge);
		merge_wait_for(live->merge, trace_awaits(trace));
	}
	live->failures = failures_create(&live->options->hook, &live->model->stacks);
}

static void finish_recording(struct live *live)
{
	const char *reason;

	writer_finish(live->writer);
	reason = writer_stopped(live->writer, &live->model->unwritten);
	if (reason)
		live->model->stop_reason = memory_string(reason, strlen(reason));
}

static void finish_log(struct live *live)
{
	uint64_t left_out;
	int rc;

	log_queue_be_patient(live->queue);
	if (live->trace)
		merge_finish(live->merge);
	model_finish(live->model);
	trimmer_finish(&live->trimmer);
	if (live->writer)
		live->model->horizon_ns = writer_horizon_ns(live->writer);
	if (live->trace)
		trace_finish(live->trace);
	rc = log_queue_finish(live->queue, &left_out);
	if (rc < 0 && rc != -EPIPE && live->trace)
		complain("the trace is incomplete, since it could not be written: %s",
			 strerror(-rc));
	if (left_out)
		complain("%lu lines of the trace were left out while nothing was reading it",
			 left_out);
}

/* Returns the status that the findings ask for, or 0. */
static int sum_up(const struct live *live)
{
	const struct judging *judging = &live->options->judging;
	struct recording recording = {.path = live->path, .model = live->model};
	struct verdicts verdicts = judging_check(judging, &recording, 1);
	struct text text = {0};
	int status;

	herald_conclude(&live->herald, &text, live->prefix, &verdicts);
	findings_text(&text, live->prefix, &verdicts, live->options->all_notes,
		      wants_colour(live->log_fd));
	if (judging->writes_suppressions)
		findings_as_suppressions(&text, &verdicts, live->options->all_notes);
	roll_oddities_text(&text, live->prefix, &verdicts.roll);
	notices_of_gaps(&text, live->prefix, live->model);
	notices_of_pools(&text, live->prefix, live->model);
	notices_of_run(&text, live->prefix, live->model, live->path);
	text_flush(&text, live->log_fd);
	status = judging_status(judging, &verdicts, &recording, 1);
	text_free(&text);
	verdicts_free(&verdicts);
	return status;
}

static void sum_up_time(const struct live *live)
{
	struct recording recording = {.path = live->path, .model = live->model};
	struct text text = {0};

	profile_end(live->profile);
	profile_finish(live->profile);
	if (live->options->json)
		profile_json(&text, live->profile, &recording);
	else
		profile_text(&text, live->profile, &recording, live->options->all_notes,
			     wants_colour(live->log_fd));
	/* So that a log of JSON has nothing else in it. */
	if (live->options->json)
		text_flush(&text, live->log_fd);
	notices_of_gaps(&text, PREFIX, live->model);
	profile_notices(&text, PREFIX, live->profile);
	if (live->model->processes.count && !live->options->json) {
		text_add(&text, PREFIX "for pictures, give ");
		escape_string(&text, live->path);
		text_add(&text,
			 " to `culens report --html` or `culens export --format perfetto`\n");
	}
	text_flush(&text, live->options->json ? STDERR_FILENO : live->log_fd);
	text_free(&text);
}

static bool has_calls(const struct model *model)
{
	for (size_t i = 0; i < model->processes.count; i++)
		if (model->processes.items[i]->calls || model->processes.items[i]->dropped)
			return true;
	return false;
}

static int conclude(struct live *live, const struct recorder *recorder)
{
	struct model *model = live->model;
	struct text notices = {0};

	if (live->writer)
		finish_recording(live);
	failures_finish(live->failures);
	questions_destroy(live->questions);
	live->questions = NULL;
	/* The recording is safe, and what is left may wait for ever on a pager. */
	recorder_allow_interruption(recorder);
	finish_log(live);
	naming_prefix(live->prefix, sizeof(live->prefix), model);
	if (live->options->guest && !has_calls(model)) {
		writer_withdraw(live->writer);
		return 0;
	}
	if (live->options->summary == SUMMARY_OF_FINDINGS)
		return sum_up(live);
	if (live->profile) {
		sum_up_time(live);
		return 0;
	}
	notices_of_gaps(&notices, PREFIX, model);
	text_flush(&notices, STDERR_FILENO);
	text_free(&notices);
	return 0;
}

static void release(struct live *live)
{
	failures_destroy(live->failures);
	questions_destroy(live->questions);
	herald_free(&live->herald);
	trimmer_free(&live->trimmer);
	writer_destroy(live->writer);
	merge_destroy(live->merge);
	profile_destroy(live->profile);
	model_destroy(live->model);
	trace_destroy(live->trace);
	log_queue_destroy(live->queue);
	if (live->log_fd != STDERR_FILENO)
		close(live->log_fd);
	free(live->agent);
	free(live->witness);
	free(live->path);
}

int live_run(struct live_options *options)
{
	struct live live = {.options = options, .log_fd = STDERR_FILENO, .prefix = PREFIX};
	struct recorder recorder = {
		.command = options->command,
		.guest = options->guest,
		.tmpdir = options->tmpdir,
		.all_calls = options->all_calls,
		.guard = options->guard,
		.sync = options->sync,
		.gpu_times = options->gpu_times,
		.times_only = options->summary == SUMMARY_OF_TIME,
		.timed_from_ns = live_window(options).from_ns,
		.timed_until_ns = live_window(options).until_ns,
		.injections = options->injections.count ? &options->injections : NULL,
		.names_frames = options->output || options->summary ||
				options->trace.style.stacks || options->hook.command,
		.sink = {take, &live},
		.flush = flush,
		.open_channel = open_channel,
		.hear = hear,
	};
	struct error err;
	int rc, verdict = 0;

	if (options->guest)
		snprintf(live.prefix, sizeof(live.prefix), PREFIX "[%d] ", options->guest);
	recorder_prepare(&recorder);
	rc = filter_compile(&options->trace.filter, &api_builtin, &err);
	if (rc == 0)
		rc = injections_compile(&options->injections, &err);
	if (rc == 0)
		rc = open_files(&live, &err);
	if (rc == 0) {
		connect_views(&live, &options->trace);
		recorder.agent = live.agent;
		recorder.witness = live.witness;
		recorder.live = live.trace;
		rc = recorder_run(&recorder, &err);
	}
	if (rc == 0) {
		verdict = conclude(&live, &recorder);
		failures_wait(live.failures);
	} else if (live.writer) {
		writer_withdraw(live.writer);
	}
	release(&live);
	if (verdict && recorder.outcome.ending != ENDING_KILLED)
		return verdict;
	if (rc == 0)
		return options->guest ? 0 : recorder_end_as_command(&recorder);
	if (!recorder.exec_failed)
		return fail(STATUS_OWN_FAILURE, &err);
	return fail(rc == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, &err);
}
