/* culens params */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/params_input.h"
#include "cli/setters.h"
#include "params/source/compiler.h"
#include "params/source/source.h"
#include "views/params_report.h"

#define STATUS_OVER_LIMIT 1
#define NOT_GIVEN UINT64_MAX
#define DEFAULT_ROWS 20
#define DEFAULT_TREE_LINES 100
#define MOST_THREADS 1024

static const char usage[] =
	"Usage: culens params [OPTIONS] FILE... [-- COMPILER FLAGS]\n"
	"       culens params [OPTIONS] -- BUILD LINE\n"
	"       culens params [OPTIONS] --layout FILE\n\n"
	"Shows what fills each kernel's parameter space, with no GPU. A FILE is a program, library,\n"
	"object, archive, fatbin, cubin, PTX or .cu source. The status is 1 if a kernel is over its limit.";

struct params_options {
	struct params_input input;
	uint64_t top, depth, min_size, threads;
	bool json, by_size, whole_names, trees;
};

static const char *add_word(void *target, const char *text)
{
	*list_push(&((struct words_given *)target)->list) = text;
	return *text ? NULL : "a name";
}

static const char *set_name(void *target, const char *text)
{
	return set_path(target, text) ? "a name" : NULL;
}

static const char *set_arch(void *target, const char *text)
{
	return target_parse(text, strlen(text), target) ? NULL : "a target such as sm_90";
}

static const char *set_budget(void *target, const char *text)
{
	uint64_t bytes;

	if (set_size(&bytes, text) || !bytes)
		return "a size above 0, such as 4096 or 4K";
	*(uint32_t *)target = LEAST(bytes, UINT32_MAX);
	return NULL;
}

static const char *set_order(void *target, const char *text)
{
	*(bool *)target = !strcasecmp(text, "size");
	return *(bool *)target || !strcasecmp(text, "offset") ? NULL : "size or offset";
}

static unsigned usable_cores(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) ? sysconf(_SC_NPROCESSORS_ONLN)
							   : CPU_COUNT(&cores);
}

static int write_output(void *context, struct text *text)
{
	(void)context;
	return text_flush(text, STDOUT_FILENO);
}

static int print(const struct params_options *options, const struct ranking *ranking,
		 struct speller *speller)
{
	bool shapes_trees = options->depth != NOT_GIVEN || options->min_size != NOT_GIVEN;
	uint64_t top = options->top != NOT_GIVEN ? options->top : options->json ? 0 : DEFAULT_ROWS;
	struct params_report report = {
		.ranking = ranking,
		.shown = top ? LEAST(top, ranking->list.count) : ranking->list.count,
		.speller = speller,
		.style = {.depth = options->depth == NOT_GIVEN ? 0 : options->depth,
			  .min_size = options->min_size == NOT_GIVEN ? 0 : options->min_size,
			  .max_lines = shapes_trees ? 0 : DEFAULT_TREE_LINES,
			  .by_size = options->by_size,
			  .whole_names = options->whole_names,
			  .colour = wants_colour(STDOUT_FILENO)},
		.wants_trees = options->trees || shapes_trees,
		.sink = {.write = write_output},
	};

	if (options->json)
		return params_report_json(&report);
	return report.shown ? params_report_text(&report) : 0;
}

static int show(const struct params_options *options)
{
	struct ranking ranking = {.folds = !options->json};
	struct catalog catalog = {0};
	struct speller speller = {0};
	bool is_whole = params_input_read(&options->input, &catalog);
	bool is_found =
		params_input_select(&options->input, &catalog, &speller, &ranking, is_whole);
	int rc = is_whole || ranking.kernels ? print(options, &ranking, &speller) : 0;
	int status = ranking.kernels_over ? STATUS_OVER_LIMIT : 0;

	if (rc < 0 && rc != -EPIPE)
		complain("cannot write the report: %s", strerror(-rc));
	if (!is_whole || !is_found || (rc < 0 && rc != -EPIPE))
		status = STATUS_BAD_INPUT;
	ranking_free(&ranking);
	speller_free(&speller);
	catalog_free(&catalog);
	return status;
}

/* A line that is pasted from another folder has its own path for a file that was given. */
static bool is_given_otherwise(const struct parsed *parsed, const char *source)
{
	for (size_t i = 0; i < parsed->files.count; i++)
		if (!strcmp(basename(parsed->files.items[i]), basename(source)))
			return access(source, F_OK);
	return false;
}

static int take_build_line(const struct parsed *parsed, struct params_input *input,
			   struct error *err)
{
	struct compiler line;
	bool has_source = false;
	int rc = compiler_read_line(&line, parsed->command, err);

	input->flags = parsed->command;
	for (size_t i = 0; i < line.sources.count; i++)
		if (!is_given_otherwise(parsed, line.sources.items[i]))
			*list_push(&input->files.list) = line.sources.items[i];
	compiler_free(&line);
	for (size_t i = 0; i < input->files.list.count; i++)
		has_source |= params_is_source(input->files.list.items[i]);
	if (has_source)
		return rc;
	return error_explain(err, EINVAL, "'%s' comes after -- as %s, but no file is CUDA source",
			     *input->flags,
			     compiler_starts_line(*input->flags) ? "the start of a build line"
								 : "a flag for the compiler");
}

/* With no file before "--" and no compiler after it, files follow, as with the other commands. */
static int take_files(const struct parsed *parsed, struct params_input *input, struct error *err)
{
	char **rest = parsed->command;

	for (size_t i = 0; i < parsed->files.count; i++)
		*list_push(&input->files.list) = parsed->files.items[i];
	if (rest && *rest && (parsed->files.count || compiler_starts_line(*rest)))
		return take_build_line(parsed, input, err);
	while (rest && *rest)
		*list_push(&input->files.list) = *rest++;
	if (!input->files.list.count && !input->layouts.list.count)
		return error_explain(err, EINVAL, "params needs a file, or --layout; see --help");
	return 0;
}

static int parse(char **words, struct params_options *to, struct error *err)
{
	struct params_input *input = &to->input;
	const struct option options[] = {
		{"layout", 0, "FILE", add_word, &input->layouts,
		 "read kernels or types from JSON; - is standard input"},
		{"kernel", 'k', "GLOB", add_word, &input->patterns,
		 "only kernels of this name or symbol"},
		{"type", 0, "NAME", set_name, &input->reading.type, "a type, in place of kernels"},
		{"arch", 0, "ARCH", set_arch, &input->reading.arch,
		 "only code for this target, such as sm_90"},
		{"limit", 0, "SIZE", set_budget, &input->budget, "a lower limit of your own"},
		{"top", 0, "N", set_count, &to->top, "the N fullest (default 20; 0 is all)"},
		{"tree", 0, NULL, set_true, &to->trees, "a tree for each row of the table"},
		{"depth", 0, "N", set_count, &to->depth,
		 "N levels of a tree; 1 is the parameters alone"},
		{"min-size", 0, "SIZE", set_size, &to->min_size,
		 "sum up the fields that take less"},
		{"sort", 0, "size|offset", set_order, &to->by_size,
		 "the order of fields (default offset)"},
		{"full-names", 0, NULL, set_true, &to->whole_names, "shorten no name"},
		{"threads", 'j', "N", set_count, &to->threads,
		 "read or compile with N (default all cores)"},
		{"json", 0, NULL, set_true, &to->json,
		 "one JSON object, which --layout reads back"},
	};
	struct parsed parsed;
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       &parsed, err);

	if (rc == 0)
		rc = take_files(&parsed, input, err);
	input->reading.threads = to->threads ? LEAST(to->threads, MOST_THREADS) : usable_cores();
	free(parsed.files.items);
	return rc;
}

int command_params(char **words)
{
	struct params_options options = {
		.top = NOT_GIVEN, .depth = NOT_GIVEN, .min_size = NOT_GIVEN};
	struct error err;
	int rc = parse(words, &options, &err);

	if (rc == 0)
		rc = show(&options);
	else
		rc = rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	free(options.input.files.list.items);
	free(options.input.layouts.list.items);
	free(options.input.patterns.list.items);
	return rc;
}
