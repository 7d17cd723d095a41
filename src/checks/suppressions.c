#include "checks/suppressions.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/text_file.h"
#include "model/path.h"

#define MAX_FILE_SIZE (4 * MIB)
#define WRITTEN_FRAMES 4

struct suppression {
	enum rule rule; /* RULES stands for any. */
	LIST(char *) patterns;
};

static int read_line(struct suppressions *suppressions, char *line, struct error *err)
{
	char *comment = strstr(line, " #");
	struct suppression *suppression;
	size_t length;

	if (comment)
		*comment = '\0';
	line = string_trim(line);
	if (!*line || *line == '#')
		return 0;
	length = strcspn(line, ": ");
	suppression = *list_push(&suppressions->list) = memory_zeroed(1, sizeof(*suppression));
	suppression->rule = rule_find(line, length);
	if (suppression->rule == RULES && (length != 1 || *line != '*'))
		return rule_refuse(line, length, "a line is like 'leak: make_buffer'", err);
	line = string_trim(line + length);
	for (line += *line == ':'; line;) {
		char *pattern = string_trim(strsep(&line, ";"));

		if (*pattern)
			*list_push(&suppression->patterns) =
				memory_string(pattern, strlen(pattern));
	}
	if (!suppression->patterns.count)
		return error_explain(err, EINVAL, "the rule needs a frame pattern; * matches any");
	return 0;
}

int suppressions_read(struct suppressions *suppressions, const char *path, struct error *err)
{
	struct text text = {0};
	int rc = text_file_read(path, MAX_FILE_SIZE, &text, err);
	char *rest = rc < 0 ? NULL : text_string(&text);

	for (size_t number = 1; rest && rc == 0; number++) {
		struct error cause;

		rc = read_line(suppressions, strsep(&rest, "\n"), &cause);
		if (rc < 0)
			error_explain(err, -rc, "%s:%zu: %s", path, number, cause.message);
	}
	text_free(&text);
	return rc;
}

/* Names have brackets and stars of their own, so one also matches itself. */
static bool matches(const char *pattern, const char *name)
{
	return name && (!strcmp(pattern, name) || !fnmatch(pattern, name, FNM_NOESCAPE));
}

/* The whole, or from after any slash in the path that it starts with. */
static bool matches_tail(const char *pattern, const char *name)
{
	for (; name && !matches(pattern, name); name += name != NULL)
		name = strchr(name, '/');
	return name;
}

static bool matches_step(const char *pattern, const struct step *step, struct text *name)
{
	const struct object_file *object = step->frame->object;
	const struct place *place = &step->place;

	if (matches(pattern, place->function) || matches_tail(pattern, place->file) ||
	    (object && matches_tail(pattern, object->path)))
		return true;
	for (int form = 0; form < 3; form++) {
		name->length = 0;
		if (form == 0 && place->file)
			text_format(name, "%s:%u", place->file, place->line);
		else if (form == 1 && place->file && place->function)
			text_format(name, "%s:%s", place->file, place->function);
		else if (form == 2 && object)
			text_format(name, "%s+0x%lx", object->name, step->frame->offset);
		if (name->length && matches_tail(pattern, text_string(name)))
			return true;
	}
	return false;
}

/* The call, with or without its _v2, is the innermost frame. Any others may lie between those that
 * match. */
static bool matches_path(const struct suppression *suppression, const char *call,
			 const struct path *path)
{
	char *const *pattern = suppression->patterns.items;
	char *const *end = pattern + suppression->patterns.count;
	struct text name = {0};

	text_append(&name, call,
		    strstr(call, "_v") ? (size_t)(strstr(call, "_v") - call) : strlen(call));
	pattern += matches(*pattern, call) || matches(*pattern, text_string(&name));
	for (size_t i = 0; i < path->steps.count && pattern < end; i++)
		pattern += matches_step(*pattern, &path->steps.items[i], &name);
	text_free(&name);
	return pattern == end;
}

bool suppressions_match(const struct suppressions *suppressions, const struct finding *finding)
{
	struct path path = {0};
	bool found = false;

	if (suppressions->list.count)
		path_expand_stack(&path, finding->actor.stack);
	for (size_t i = 0; i < suppressions->list.count && !found; i++) {
		const struct suppression *suppression = suppressions->list.items[i];

		found = (suppression->rule == RULES || suppression->rule == finding->rule) &&
			matches_path(suppression, finding->actor.call, &path);
	}
	path_free(&path);
	return found;
}

/* Whatever a line cannot hold, or a terminal should not get, becomes a wildcard. */
static void write_name(struct text *out, const char *name)
{
	for (const char *at = name; *at; at++) {
		bool odd_space =
			*at == ' ' && (at == name || !at[1] || at[1] == ' ' || at[1] == '#');

		text_char(out,
			  *at < ' ' || *at > '~' || strchr(";[", *at) || odd_space ? '?' : *at);
	}
}

static void write_step(struct text *out, const struct step *step)
{
	const struct place *place = &step->place;

	text_add(out, "; ");
	if (place->file)
		write_name(out, basename(place->file));
	if (place->file && place->function)
		text_char(out, ':');
	if (place->function)
		write_name(out, place->function);
	if (!place->file && !place->function) {
		write_name(out, step->frame->object->name);
		text_format(out, "+0x%lx", step->frame->offset);
	}
}

void suppression_write(struct text *out, const struct finding *finding)
{
	struct path path = {0};

	path_expand_stack(&path, finding->actor.stack);
	text_format(out, "# %s\n%s: %s", finding->message.bytes, rule_name(finding->rule),
		    finding->actor.call);
	for (size_t i = 0, written = 0; i < path.steps.count && written < WRITTEN_FRAMES; i++) {
		const struct step *step = &path.steps.items[i];

		if (path_shows(&path, i) && (step->frame->object || step->place.file)) {
			write_step(out, step);
			written++;
		}
	}
	text_char(out, '\n');
	path_free(&path);
}

void suppressions_free(struct suppressions *suppressions)
{
	while (suppressions->list.count) {
		struct suppression *suppression =
			suppressions->list.items[--suppressions->list.count];

		while (suppression->patterns.count)
			free(suppression->patterns.items[--suppression->patterns.count]);
		free(suppression->patterns.items);
		free(suppression);
	}
	free(suppressions->list.items);
}
