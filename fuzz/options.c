/* A command line, a word a line: options, sizes, times, lists, file patterns and build lines. */
#include "cli/judging.h"
#include "cli/paths.h"
#include "cli/setters.h"
#include "fuzz/support/fuzz.h"
#include "params/limit.h"
#include "params/source/compiler.h"
#include "views/filter.h"

static const char *set_target(void *target, const char *text)
{
	return target_parse(text, strlen(text), target) ? NULL : "a target";
}

static void read_build_line(char **words)
{
	struct compiler compiler;
	struct error err;

	fuzz_confine(true);
	compiler_read_line(&compiler, words, &err);
	fuzz_confine(false);
	compiler_free(&compiler);
}

static void parse(char **words)
{
	uint64_t count = 0, bytes = 0, time = 0;
	const char *pattern = NULL;
	struct target target;
	struct ids ids = {0};
	uint32_t rules = 0;
	enum level level;
	bool truth;
	int status;
	const struct option options[] = {
		{"all", 'a', NULL, set_true, &truth, ""},
		{"on", 0, "X", set_boolean, &truth, ""},
		{"tail", 'n', "X", set_count, &count, ""},
		{"size", 's', "X", set_size, &bytes, ""},
		{"between", 't', "X Y", set_time, &time, ""},
		{"level", 0, "X", set_level, &level, ""},
		{"pid", 'p', "X", add_ids, &ids, ""},
		{"fail-on", 0, "X", add_rules, &rules, ""},
		{"status", 0, "X", set_status, &status, ""},
		{"arch", 0, "X", set_target, &target, ""},
		{"output", 'o', "X", set_path, &pattern, ""},
	};
	struct parsed parsed;
	struct error err;
	char *path;

	if (options_parse(&(struct syntax){"", options, ARRAY_SIZE(options), true}, words, &parsed,
			  &err) == 0) {
		REQUIRE(count <= INT64_MAX && bytes <= INT64_MAX && time <= INT64_MAX);
		if (pattern && path_expand(pattern, 1, &path, &err) == 0)
			free(path);
		read_build_line(parsed.command);
	}
	free(parsed.files.items);
	free(ids.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	LIST(char *) words = {0};

	/* The first word keeps completion out of it, and help would only fill the log. */
	*list_push(&words) = memory_string("-a", 2);
	for (char *rest = text, *word; (word = strsep(&rest, "\n"));)
		if (strcmp(word, "-h") != 0 && strcmp(word, "--help") != 0)
			*list_push(&words) = memory_string(word, strlen(word));
	*list_push(&words) = NULL;
	parse(words.items);
	while (words.count)
		free(words.items[--words.count]);
	free(words.items);
	free(text);
	return 0;
}
