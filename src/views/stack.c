#include "views/stack.h"

#include "base/json.h"
#include "base/prefix.h"

#define NAME_LENGTH 100
#define MOST_SHOWN 12
#define MOST_LIBRARIES 3
#define INDENT "    "

static void name_text(struct text *out, const char *name, bool whole)
{
	size_t length = strlen(name), shown = whole ? length : LEAST(length, NAME_LENGTH);

	escape_terminal(out, name, shown);
	text_add(out, shown < length ? "..." : "");
}

void step_text(struct text *out, const struct step *step, bool whole_names)
{
	const struct place *place = &step->place;

	if (place->function) {
		name_text(out, place->function, whole_names);
		text_add(out, " (");
	}
	if (place->file) {
		escape_string(out, place->file);
		if (place->line)
			text_format(out, ":%u", place->line);
	} else {
		if (step->frame->object) {
			escape_string(out, step->frame->object->name);
			text_char(out, '+');
		}
		text_hex(out, step->frame->offset);
	}
	if (place->function)
		text_add(out, step->inlined ? ", inlined)" : ")");
}

void stack_lead_text(struct text *out, const struct stack *stack)
{
	struct path path = {0};

	path_expand_stack(&path, stack);
	if (path_lead(&path))
		step_text(out, path_lead(&path), false);
	else
		text_add(out, "(no stack)");
	path_free(&path);
}

void stack_text_whole(struct text *out, const char *indent, const struct stack *stack,
		      bool whole_names)
{
	struct path path = {0};

	path_expand_stack(&path, stack);
	for (size_t i = 0; i < path.steps.count; i++) {
		text_add(out, indent);
		step_text(out, &path.steps.items[i], whole_names);
		text_char(out, '\n');
	}
	path_free(&path);
}

/* A package's name, or that of one of the standard libraries. */
static const char *julia_library_of(const char *file)
{
	const char *package = strstr(file, "/packages/"), *standard = strstr(file, "/stdlib/v");

	if (package)
		return package + strlen("/packages/");
	standard = standard ? strchr(standard + strlen("/stdlib/"), '/') : NULL;
	return standard ? standard + 1 : "Base";
}

/* A package's name, or a binary's; of length 0 for what tells nothing. */
static size_t library_of(const struct step *step, const char **name)
{
	const struct object_file *object = step->frame->object;
	const char *path =
		object && !starts_with(object->name, "lib") ? object->path : step->place.file;
	const char *package = path ? strstr(path, "-packages/") : NULL;

	if (step->place.julia && step->place.file)
		*name = julia_library_of(step->place.file);
	else if (package)
		*name = package + strlen("-packages/");
	else if (step->place.origin == ORIGIN_RUNTIME)
		*name = "cudart";
	else if (object && object->origin != ORIGIN_USER &&
		 step->place.origin != ORIGIN_INTERPRETER)
		*name = object->name;
	else
		*name = "";
	return strcspn(*name, "./");
}

/* "7 library frames (torch, libc10)", the outermost library first. */
static void fold(struct text *out, const struct step *steps, size_t count)
{
	const char *names[MOST_LIBRARIES + 1];
	size_t lengths[MOST_LIBRARIES + 1], named = 0;

	text_count(out, count, "library frame", "library frames");
	while (count-- && named <= MOST_LIBRARIES) {
		size_t length = lengths[named] = library_of(&steps[count], &names[named]), same = 0;

		while (lengths[same] != length || memcmp(names[same], names[named], length) != 0)
			same++;
		if (!length || same < named)
			continue;
		text_add(out, named ? ", " : " (");
		if (named < MOST_LIBRARIES)
			escape_terminal(out, names[named], length);
		else
			text_add(out, "...");
		named++;
	}
	text_add(out, named ? ")" : "");
}

static bool says_nothing(const struct step *steps, size_t count)
{
	while (count--)
		if (steps[count].place.origin != ORIGIN_INTERPRETER)
			return false;
	return true;
}

void stack_text_folded(struct text *out, const char *label, const char *call,
		       const struct stack *stack)
{
	int margin = (int)(strlen(INDENT) + strlen(label) + 1);
	struct path path = {0};
	size_t shown = 0, next = 0;

	path_expand_stack(&path, stack);
	for (size_t i = path.lead; i < path.steps.count; i++) {
		if (!path_shows(&path, i) || ++shown > MOST_SHOWN)
			continue;
		if (shown > 1 && !says_nothing(path.steps.items + next, i - next)) {
			text_format(out, "%*s... ", margin, "");
			fold(out, path.steps.items + next, i - next);
			text_char(out, '\n');
		}
		text_format(out, "%*s ", margin - 1, shown == 1 ? label : "");
		step_text(out, &path.steps.items[i], false);
		if (shown == 1)
			text_format(out, ", by %s", call);
		if (shown == 1 && !says_nothing(path.steps.items, i)) {
			text_add(out, " under ");
			fold(out, path.steps.items, i);
		}
		text_char(out, '\n');
		next = i + 1;
	}
	if (shown > MOST_SHOWN)
		text_format(out, "%*s... and %zu more\n", margin, "", shown - MOST_SHOWN);
	path_free(&path);
}

static void steps_json(struct text *out, const char *key, const struct path *path, size_t from,
		       size_t to)
{
	json_open(out, key, '[');
	for (; from < to; from++) {
		const struct step *step = &path->steps.items[from];

		json_open(out, NULL, '{');
		json_string(out, "function", step->place.function);
		json_string(out, "file", step->place.file);
		if (step->place.line)
			json_number(out, "line", step->place.line);
		else
			json_string(out, "line", NULL);
		if (step->frame->native) {
			json_string(out, "module",
				    step->frame->object ? step->frame->object->path : NULL);
			json_open(out, "offset", '"');
			text_hex(out, step->frame->offset);
			text_char(out, '"');
		} else {
			json_bool(out, "python", true);
		}
		if (step->place.julia)
			json_bool(out, "julia", true);
		if (step->inlined)
			json_bool(out, "inlined", true);
		if (step->place.origin != ORIGIN_USER)
			json_bool(out, "library", true);
		text_char(out, '}');
	}
	text_char(out, ']');
}

void stack_json_whole(struct text *out, const char *key, const struct stack *stack)
{
	struct path path = {0};

	path_expand_stack(&path, stack);
	steps_json(out, key, &path, 0, path.steps.count);
	path_free(&path);
}

void stack_json_led(struct text *out, const char *key, const char *inner_key,
		    const struct stack *stack)
{
	struct path path = {0};

	path_expand_stack(&path, stack);
	steps_json(out, key, &path, path.lead, path.steps.count);
	if (inner_key)
		steps_json(out, inner_key, &path, 0, path.lead);
	path_free(&path);
}
