#include "cli/doctor/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "views/colour.h"

#define MAX_FOUND (8 * KIB)
#define INDENT "                       "

static const struct {
	const char *word, *colour;
} healths[] = {
	[HEALTH_OK] = {"ok", PLAIN},
	[HEALTH_NOTE] = {"note", BOLD},
	[HEALTH_WARNING] = {"warning", YELLOW},
	[HEALTH_ERROR] = {"error", RED},
};

struct check *diagnosis_add(struct diagnosis *diagnosis, const char *name, const char *found, ...)
{
	struct check *check = memory_zeroed(1, sizeof(*check));
	char line[MAX_FOUND];
	va_list arguments;

	va_start(arguments, found);
	vsnprintf(line, sizeof(line), found, arguments);
	va_end(arguments);
	check->name = name;
	text_add(&check->found, line);
	*list_push(&diagnosis->checks) = check;
	return check;
}

void check_fault(struct check *check, enum health health, const char *effect, const char *fix)
{
	check->health = health;
	text_add(&check->effect, effect);
	text_add(&check->fix, fix);
}

static size_t count_of(const struct diagnosis *diagnosis, enum health health)
{
	size_t count = 0;

	for (size_t i = 0; i < diagnosis->checks.count; i++)
		count += diagnosis->checks.items[i]->health == health;
	return count;
}

bool diagnosis_can_trace(const struct diagnosis *diagnosis)
{
	return !count_of(diagnosis, HEALTH_ERROR);
}

static void add_line(struct text *out, const char *lead, const struct text *text)
{
	if (!text->length)
		return;
	text_add(out, lead);
	escape_terminal(out, text->bytes, text->length);
	text_char(out, '\n');
}

void diagnosis_text(struct text *out, const struct diagnosis *diagnosis, bool colour)
{
	size_t warnings = count_of(diagnosis, HEALTH_WARNING);

	for (size_t i = 0; i < diagnosis->checks.count; i++) {
		const struct check *check = diagnosis->checks.items[i];

		text_format(out, "%s%-7s%s %-14s", colour ? healths[check->health].colour : "",
			    healths[check->health].word, colour ? PLAIN : "", check->name);
		add_line(out, " ", &check->found);
		add_line(out, INDENT "so: ", &check->effect);
		add_line(out, INDENT "fix: ", &check->fix);
	}
	if (!diagnosis_can_trace(diagnosis)) {
		text_add(out, "\nculens cannot trace here.\n");
		return;
	}
	text_add(out, "\nculens can trace here");
	if (warnings) {
		text_add(out, ", with ");
		text_count(out, warnings, "warning", "warnings");
	}
	text_add(out, ".\n");
}

static void add_member(struct text *out, const char *key, struct text *text)
{
	json_string(out, key, text->length ? text_string(text) : NULL);
}

void diagnosis_json(struct text *out, const struct diagnosis *diagnosis)
{
	text_char(out, '{');
	json_number(out, "schema", 1);
	json_bool(out, "can_trace", diagnosis_can_trace(diagnosis));
	json_open(out, "checks", '[');
	for (size_t i = 0; i < diagnosis->checks.count; i++) {
		struct check *check = diagnosis->checks.items[i];

		json_open(out, NULL, '{');
		json_string(out, "name", check->name);
		json_string(out, "status", healths[check->health].word);
		add_member(out, "found", &check->found);
		add_member(out, "path", &check->path);
		add_member(out, "version", &check->version);
		add_member(out, "effect", &check->effect);
		add_member(out, "fix", &check->fix);
		text_char(out, '}');
	}
	text_add(out, "]}\n");
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	for (size_t i = 0; i < diagnosis->checks.count; i++) {
		struct check *check = diagnosis->checks.items[i];

		text_free(&check->found);
		text_free(&check->effect);
		text_free(&check->fix);
		text_free(&check->path);
		text_free(&check->version);
		free(check);
	}
	free(diagnosis->checks.items);
}
