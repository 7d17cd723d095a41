#include "cli/setters.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "format/writer.h"
#include "views/filter.h"

struct spelling {
	const char *word;
	uint64_t value;
};

static bool look_up(const struct spelling *spellings, const char *word, uint64_t *value)
{
	for (; spellings->word; spellings++) {
		if (!strcasecmp(spellings->word, word)) {
			*value = spellings->value;
			return true;
		}
	}
	return false;
}

const char *set_true(void *target, const char *text)
{
	(void)text;
	*(bool *)target = true;
	return NULL;
}

const char *set_false(void *target, const char *text)
{
	(void)text;
	*(bool *)target = false;
	return NULL;
}

const char *set_boolean(void *target, const char *text)
{
	static const struct spelling truths[] = {{"1", 1},  {"true", 1}, {"yes", 1},
						 {"on", 1}, {"0", 0},	 {"false", 0},
						 {"no", 0}, {"off", 0},	 {0}};
	uint64_t truth;

	if (!look_up(truths, text, &truth))
		return "1 or 0";
	*(bool *)target = truth;
	return NULL;
}

const char *set_command(void *target, const char *text)
{
	*(const char **)target = text;
	return text[strspn(text, " \t\r\n")] ? NULL : "a command";
}

const char *set_path(void *target, const char *text)
{
	*(const char **)target = text;
	return *text ? NULL : "a file name";
}

const char *set_level(void *target, const char *text)
{
	/* With the aliases of Python's logging. */
	static const struct spelling levels[] = {
		{"critical", LEVEL_CRITICAL},
		{"fatal", LEVEL_CRITICAL},
		{"notset", LEVEL_CRITICAL},
		{"error", LEVEL_ERROR},
		{"warning", LEVEL_WARNING},
		{"warn", LEVEL_WARNING},
		{"info", LEVEL_INFO},
		{"debug", LEVEL_DEBUG},
		{0},
	};
	uint64_t level;

	if (!look_up(levels, text, &level))
		return "critical, error, warning, info or debug";
	*(enum level *)target = level;
	return NULL;
}

/* Returns what follows the number and any spaces, or NULL. */
static const char *read_whole(const char *text, uint64_t *value)
{
	char *end;

	text += strspn(text, " ");
	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno && *value <= INT64_MAX
		       ? end + strspn(end, " ")
		       : NULL;
}

const char *set_count(void *target, const char *text)
{
	const char *rest = read_whole(text, target);

	return rest && !*rest ? NULL : "a whole number";
}

static bool read_quantity(const char *text, const struct spelling *units, uint64_t *value)
{
	char *end;
	long double number = strtold(text, &end);
	uint64_t unit;

	if (end == text || !look_up(units, end + strspn(end, " "), &unit) ||
	    !(number >= 0 && number * unit < INT64_MAX))
		return false;
	*value = (uint64_t)(number * unit + 0.5L);
	return true;
}

#define SIZE_UNIT(letter, shift)                                                                   \
	{letter, 1ULL << (shift)}, {letter "B", 1ULL << (shift)},                                  \
	{                                                                                          \
		letter "iB", 1ULL << (shift)                                                       \
	}

const char *set_size(void *target, const char *text)
{
	static const struct spelling units[] = {
		{"", 1},
		{"B", 1},
		SIZE_UNIT("K", 10),
		SIZE_UNIT("M", 20),
		SIZE_UNIT("G", 30),
		SIZE_UNIT("T", 40),
		SIZE_UNIT("P", 50),
		{0},
	};

	return read_quantity(text, units, target) ? NULL : "a size such as 500M or 2G";
}

const char *set_max_size(void *target, const char *text)
{
	uint64_t *size = target;

	*size = 0;
	if (strcasecmp(text, "none") != 0 &&
	    (set_size(size, text) || (*size && *size < WRITER_LEAST_MAX_SIZE)))
		return "a size of at least 1M, such as 256M or 2G; or none";
	return NULL;
}

const char *set_time(void *target, const char *text)
{
	static const struct spelling units[] = {
		{"", SECOND}, {"s", SECOND},	  {"ms", MILLISECOND},	{"us", MICROSECOND},
		{"ns", 1},    {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
		{0},
	};

	return read_quantity(text, units, target) ? NULL : "a time such as 1.5 or 20ms";
}

const char *add_expression(void *target, const char *text)
{
	*list_push(&((struct filter *)target)->expressions) = text;
	return NULL;
}

const char *add_ids(void *target, const char *text)
{
	struct ids *ids = target;

	while ((text = read_whole(text, list_push(ids))) && *text == ',')
		text++;
	return text && !*text ? NULL : "numbers, with commas between them";
}
