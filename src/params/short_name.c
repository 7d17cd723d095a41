#include "params/short_name.h"

#include <ctype.h>

#include "base/escape.h"

#define DOTS "..."
#define DOTS_LENGTH (sizeof(DOTS) - 1)
#define LEVELS 32
/* Less of an argument than this tells nothing. */
#define SHORTEST_PART 12

static bool opens(char c)
{
	return c == '<' || c == '{' || c == '(';
}

static bool closes(char c)
{
	return c == '>' || c == '}' || c == ')';
}

static bool continues(char c)
{
	return (c & 0xc0) == 0x80;
}

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c < 0;
}

/* Drops "ns::" and "Module." from before a word, at `from_depth` and within. */
static void drop_qualifiers(struct text *name, int from_depth)
{
	char *to = text_string(name), *word = to;
	/* In Julia's @NamedTuple{a::T}, what comes before "::" is a field's name. */
	bool has_namespaces = !strchr(to, '@');
	int depth = 0;

	for (const char *at = to; *at;) {
		size_t mark = has_namespaces && at[0] == ':' && at[1] == ':' ? 2 : at[0] == '.';

		if (mark && depth >= from_depth && to > word && !isdigit((unsigned char)*word) &&
		    is_in_word(at[mark])) {
			to = word;
			at += mark;
			continue;
		}
		depth += opens(*at) - (closes(*at) && depth);
		*to++ = *at++;
		if (!is_in_word(to[-1]))
			word = to;
	}
	name->length = to - name->bytes;
}

/* The deepest level that can be shown whole, and the bytes that this leaves; or -1. */
static int deepest_level(const char *name, size_t width, size_t *spare)
{
	size_t bytes[LEVELS + 1] = {0}, groups[LEVELS + 1] = {0}, total = 0;
	int depth = 0, level = -1;

	for (const char *at = name; *at; at++) {
		depth -= closes(*at) && depth;
		bytes[LEAST(depth, LEVELS)]++;
		groups[LEAST(depth, LEVELS)] += opens(*at) && !closes(at[1]);
		depth += opens(*at);
	}
	for (; level + 1 < LEVELS; level++) {
		size_t needed = (total += bytes[level + 1]) + groups[level + 1] * DOTS_LENGTH;

		if (needed > width)
			break;
		*spare = width - needed;
	}
	return level;
}

/* From after an opening bracket to its closing one, or to the end. */
static const char *skip_group(const char *at)
{
	for (int depth = 0; *at && (depth || !closes(*at)); at++)
		depth += opens(*at) - closes(*at);
	return at;
}

/* Adds one argument and its comma, with nothing inside its own brackets. Returns its end. */
static const char *add_argument(struct text *out, const char *at)
{
	while (*at && !closes(*at)) {
		char c = *at++;

		text_char(out, c);
		if (c == ',') {
			text_append(out, at, *at == ' ');
			return at + (*at == ' ');
		}
		if (!opens(c))
			continue;
		if (!closes(*at))
			text_add(out, DOTS);
		at = skip_group(at);
		text_append(out, at, *at != '\0');
		at += *at != '\0';
	}
	return at;
}

/* Adds as many of a group's arguments as the spare bytes allow. Returns the group's end. */
static const char *add_first_arguments(struct text *out, const char *at, size_t *spare)
{
	size_t start = out->length, kept = start, room = *spare + DOTS_LENGTH;

	if (closes(*at))
		return at;
	while (*at && !closes(*at) && out->length - start <= *spare) {
		kept = out->length;
		at = add_argument(out, at);
	}
	if ((*at && !closes(*at)) || out->length - start > room) {
		if (kept == start && *spare >= SHORTEST_PART)
			for (kept += *spare; kept > start && continues(out->bytes[kept]);)
				kept--;
		out->length = kept;
		text_add(out, DOTS);
	}
	*spare = room - (out->length - start);
	return skip_group(at);
}

static void add_to_level(struct text *out, const char *at, int level, size_t spare)
{
	for (int depth = 0; *at;) {
		char c = *at++;

		text_char(out, c);
		depth += opens(c) - (closes(c) && depth);
		if (depth > level)
			at = add_first_arguments(out, at, &spare);
	}
}

void short_ends(struct text *out, const char *name, size_t width)
{
	size_t room = MOST(width, DOTS_LENGTH) - DOTS_LENGTH, length = strlen(name);
	size_t head = room - room / 3, tail = length - room / 3;

	if (!width || length <= width) {
		escape_terminal(out, name, length);
		return;
	}
	while (head && continues(name[head]))
		head--;
	while (continues(name[tail]))
		tail++;
	escape_terminal(out, name, head);
	text_add(out, DOTS);
	escape_string(out, name + tail);
}

bool short_name(struct text *out, const char *name, size_t width)
{
	struct text plain = {0}, cut = {0};
	size_t length = strlen(name), spare = 0;
	int level;

	if (!width || length <= width) {
		escape_terminal(out, name, length);
		return false;
	}
	text_append(&plain, name, length);
	drop_qualifiers(&plain, 1);
	level = deepest_level(text_string(&plain), width, &spare);
	if (level < 0 || (level == 0 && plain.length > width && spare < width / 2)) {
		drop_qualifiers(&plain, 0);
		level = deepest_level(text_string(&plain), width, &spare);
	}
	add_to_level(&cut, text_string(&plain), plain.length <= width ? INT32_MAX : MOST(level, 0),
		     level < 0 ? 0 : spare);
	short_ends(out, text_string(&cut), width);
	text_free(&plain);
	text_free(&cut);
	return true;
}

size_t shown_width(const char *text)
{
	size_t width = 0;

	/* 0xcc and 0xcd begin the combining accents, which Julia's names often have. */
	for (; *text; text++)
		width += !continues(*text) && (*text & 0xfe) != 0xcc;
	return width;
}
