#include "views/incidents.h"

#include "base/json.h"
#include "base/prefix.h"
#include "views/arguments.h"
#include "views/stack.h"

#define INDENT "    "
#define LONGEST_PARAMS 240
#define MOST_MINOR 5

static const char *next_line(const struct text *log, const char *line)
{
	line = line ? line + strlen(line) + 1 : log->bytes;
	return line && line < log->bytes + log->length ? line : NULL;
}

static void params_line(struct text *out, const struct value *params)
{
	struct text all = {0};
	size_t shown;

	launch_params_text(&all, params, false);
	shown = all.length;
	/* At a space, so never inside a character. */
	while (shown && all.length > LONGEST_PARAMS &&
	       (shown > LONGEST_PARAMS || text_string(&all)[shown] != ' '))
		shown--;
	text_add(out, INDENT "with ");
	text_append(out, all.bytes, shown);
	text_add(out, shown < all.length ? " ...\n" : "\n");
	text_free(&all);
}

static void mention_text(struct text *out, const struct mention *mention)
{
	if (mention->detail.length)
		text_format(out, INDENT "%s\n", mention->detail.bytes);
	if (params_are_known(&mention->params) && mention->params.size)
		params_line(out, &mention->params);
	if (mention->label)
		stack_text_folded(out, mention->label, mention->actor.call, mention->actor.stack);
}

void mentions_text(struct text *out, const struct finding *finding)
{
	const struct mention *mentions = finding->mentions.items;

	for (size_t i = 0, minor = 0; i < finding->mentions.count; i++) {
		bool ends_run = i + 1 == finding->mentions.count || !mentions[i + 1].is_minor;

		minor = mentions[i].is_minor ? minor + 1 : 0;
		if (minor <= MOST_MINOR)
			mention_text(out, &mentions[i]);
		else if (ends_run)
			text_format(out, INDENT "and %zu more (`report --json` has them)\n",
				    minor - MOST_MINOR);
	}
}

void incident_text(struct text *out, const struct finding *finding)
{
	for (const char *line = NULL; (line = next_line(&finding->incident->log, line));) {
		/* The driver ends with a line that only gives the result. */
		if (starts_with(line, "Returning "))
			continue;
		text_add(out, INDENT "log: ");
		escape_string(out, line);
		text_char(out, '\n');
	}
	mentions_text(out, finding);
	if (finding->followers) {
		text_add(out, INDENT);
		text_count(out, finding->followers, "later call", "later calls");
		text_add(out, " failed only because of this\n");
	}
}

static void mention_json(struct text *out, const struct mention *mention)
{
	json_open(out, NULL, '{');
	json_string(out, "role", mention->role);
	json_string(out, "call", mention->actor.call);
	json_string(out, "detail", mention->detail.length ? mention->detail.bytes : NULL);
	stack_json_led(out, "stack", "library_stack", mention->actor.stack);
	if (mention->tid)
		json_number(out, "tid", mention->tid);
	if (mention->amount.count || mention->amount.bytes) {
		json_number(out, "count", mention->amount.count);
		json_number(out, "bytes", mention->amount.bytes);
	}
	if (mention->params.kernel)
		launch_params_json(out, &mention->params);
	text_char(out, '}');
}

void incident_json(struct text *out, const struct finding *finding)
{
	const struct incident *incident = finding->incident;

	json_string(out, "result", incident->result);
	json_number(out, "tid", incident->at.tid);
	json_number(out, "first_ns", incident->at.ns);
	json_bool(out, "injected", incident->injected);
	json_number(out, "followers", finding->followers);
	json_open(out, "log", '[');
	for (const char *line = NULL; (line = next_line(&incident->log, line));)
		json_string(out, NULL, line);
	text_char(out, ']');
	mentions_json(out, finding);
}

void mentions_json(struct text *out, const struct finding *finding)
{
	json_open(out, "figures", '{');
	for (size_t i = 0; i < finding->figures.count; i++)
		json_number(out, finding->figures.items[i].name, finding->figures.items[i].value);
	text_char(out, '}');
	json_open(out, "related", '[');
	for (size_t i = 0; i < finding->mentions.count; i++)
		mention_json(out, &finding->mentions.items[i]);
	text_char(out, ']');
}
