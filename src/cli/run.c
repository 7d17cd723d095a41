/* culens run */
#include <errno.h>

#include "cli/cli.h"
#include "cli/live.h"

static const char usage[] =
	"Usage: culens run [OPTIONS] -- COMMAND...\n\n"
	"Records the CUDA calls of COMMAND and its children, prints the findings, and ends as COMMAND did.\n"
	"CULENS_LOG_LEVEL=debug also logs each call, and CULENS_LOG_API_ARGS=1 adds its arguments.";

static int configure(struct live_options *live, char **words, struct error *err)
{
	const struct option options[] = {
		{"output", 'o', "FILE", set_path, &live->output,
		 "the recording; takes %h, %p, %q{VAR} (COMMAND.%h.%p.culens)"},
		{"all-calls", 0, NULL, set_true, &live->all_calls,
		 "record queries too, not just count them"},
		{"host", 0, NULL, set_true, &live->host,
		 "track the heap too: malloc, new and mmap"},
		{"guard", 0, NULL, set_true, &live->guard,
		 "keep cuDNN's algorithm searches from overwriting outputs"},
		{"gpu-times", 0, NULL, set_true, &live->gpu_times,
		 "record the GPU's own times, and NVTX ranges"},
		WINDOW_OPTIONS(*live),
		{"all", 0, NULL, set_true, &live->all_notes, "show notes, and every finding"},
		JUDGING_OPTIONS(live->judging),
		LIVE_OPTIONS(*live),
	};
	struct parsed parsed = {0};
	int rc;

	live->trace.filter.level = LEVEL_CRITICAL;
	rc = option_from_environment("CULENS_LOG_LEVEL", set_level, &live->trace.filter.level, err);
	if (rc == 0)
		rc = option_from_environment("CULENS_LOG_API_ARGS", set_boolean,
					     &live->trace.style.arguments, err);
	if (rc == 0)
		rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), false},
				   words, &parsed, err);
	if (rc == 0 && !(parsed.command && *parsed.command))
		rc = error_explain(err, EINVAL,
				   "run needs a command: culens run -- python train.py");
	if (rc == 0)
		rc = live_check_window(live, err);
	if (rc == 0)
		rc = judging_prepare(&live->judging, err);
	live->command = parsed.command;
	live->all_calls |= live->trace.filter.level == LEVEL_DEBUG;
	return rc;
}

int command_run(char **words)
{
	struct live_options live = LIVE_DEFAULTS;
	struct error err;
	int rc = configure(&live, words, &err);

	live.summary = SUMMARY_OF_FINDINGS;
	if (rc == 0)
		rc = live_run(&live);
	else
		rc = rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_OWN_FAILURE, &err);
	judging_free(&live.judging);
	filter_free(&live.trace.filter);
	return rc;
}
