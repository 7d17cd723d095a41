/* culens explain */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/recordings.h"
#include "views/explanation.h"

static const char usage[] =
	"Usage: culens explain [RULE...]\n\n"
	"Says what a rule means, with a small program that fails so, its report and the fix.\n"
	"Without a rule, it lists them all.";

static int explain(struct text *out, const char *name, bool colour, struct error *err)
{
	size_t length = strlen(name);
	enum rule rule;

	/* A name that is copied from a report may bring its colon. */
	length -= length && name[length - 1] == ':';
	rule = rule_find(name, length);
	if (rule == RULES)
		return rule_refuse(name, length, "`culens explain` lists them", err);
	text_add(out, out->length ? "\n\n" : "");
	explanation_text(out, rule, colour);
	return 0;
}

int command_explain(char **words)
{
	static const struct option no_options[1];
	bool colour = wants_colour(STDOUT_FILENO);
	struct text text = {0};
	struct parsed parsed;
	struct error err;
	int rc = options_parse(&(struct syntax){usage, no_options, 0, true}, words, &parsed, &err);

	for (size_t i = 0; i < parsed.files.count && rc == 0; i++)
		rc = explain(&text, parsed.files.items[i], colour, &err);
	free(parsed.files.items);
	if (rc == 0 && parsed.command)
		rc = error_explain(&err, EINVAL,
				   "explain takes rules; `culens run` takes a command");
	if (rc != 0) {
		text_free(&text);
		return rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	}
	if (!text.length)
		explanation_list(&text, colour);
	return reading_print(&(struct reading_options){0}, &text);
}
