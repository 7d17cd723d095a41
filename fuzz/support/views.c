/* Every way in which culens reads a recording. */
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "fuzz/support/script.h"

/* These stand for paths. */
static char recording[] = "RECORDING", database[] = "DATABASE";

/* Saved inputs pick a row by its number, so a new one takes the place of a repeated one. */
static const struct view {
	int (*command)(char **words);
	enum fuzz_form form;
	char *words[5];
} views[] = {
	{command_report, OUTPUT_TEXT, {"--all", "--leaks=all"}},
	{command_report, OUTPUT_JSON, {"--json", "--all"}},
	{command_report, OUTPUT_BYTES, {"--html"}},
	{command_report, OUTPUT_TEXT, {recording}},
	{command_report, OUTPUT_TEXT, {"--gen-suppressions", "--all", "--since=1ms"}},
	{command_trace, OUTPUT_TEXT, {"-k", "--own-calls"}},
	{command_trace, OUTPUT_JSON_LINES, {"--json", "-k"}},
	{command_trace, OUTPUT_TEXT, {"-c"}},
	{command_trace, OUTPUT_TEXT, {"-v", "--tail=20"}},
	{command_memory, OUTPUT_TEXT, {"--all"}},
	{command_memory, OUTPUT_JSON, {"--json", "--diff", recording}},
	{command_memory, OUTPUT_TEXT, {"--diff", recording, "--since=1ms"}},
	{command_memory, OUTPUT_TEXT, {"--between", "a", "b"}},
	{command_memory, OUTPUT_TEXT, {"--watch"}},
	{command_memory, OUTPUT_JSON_LINES, {"--watch", "--json"}},
	{command_profile, OUTPUT_TEXT, {"--all"}},
	{command_profile, OUTPUT_JSON, {"--json"}},
	{command_export, OUTPUT_BYTES, {"--format=perfetto", "--all"}},
	{command_export, OUTPUT_BYTES, {"--format=sqlite", "-o", database}},
	{command_export, OUTPUT_TEXT, {"--format=folded"}},
	{command_export, OUTPUT_TEXT, {"--format=folded", "--by=bytes"}},
	{command_report, OUTPUT_JSON, {"--json", recording}},
	{command_report, OUTPUT_TEXT, {"--all"}},
	{command_report, OUTPUT_BYTES, {"--html", "--all"}},
};

void fuzz_view(char *path, uint64_t number, bool must_open)
{
	const struct view *view = &views[number % ARRAY_SIZE(views)];
	char *words[ARRAY_SIZE(view->words) + 1] = {0};
	const char *folder = getenv("TMPDIR");
	struct text scratch = {0};
	size_t count = 0;
	int status;

	/* It would wait for a file that cannot be read to become a recording. */
	if (!must_open && !strcmp(view->words[0], "--watch"))
		view = views;
	for (; view->words[count]; count++) {
		words[count] = view->words[count] == recording ? path : view->words[count];
		if (words[count] != database)
			continue;
		text_format(&scratch, "%s/culens-fuzz.%d.db", folder ? folder : P_tmpdir, getpid());
		words[count] = text_string(&scratch);
	}
	words[count] = path;
	status = fuzz_command(view->command, words, view->form);
	if (scratch.length)
		unlink(scratch.bytes);
	text_free(&scratch);
	/* Else a target could come to fuzz nothing but a refusal. Only marks may be lacking. */
	REQUIRE(!must_open || status == 0 || !strcmp(view->words[0], "--between"));
}
