#include "params/pattern.h"

#include <fnmatch.h>

#include "base/prefix.h"

#define UNNAMED_NAMESPACE "(anonymous namespace)::"

/* Returns where the plain name starts, and gives where it ends. */
static const char *find_plain_name(const char *name, const char **end)
{
	const char *start = name, *at = name;

	for (; *at && (!strchr("<{(", *at) || starts_with(at, UNNAMED_NAMESPACE)); at++)
		if (starts_with(at, "::"))
			start = at + 2;
	*end = MOST(at, start);
	return start;
}

void pattern_plain_name(struct text *out, const struct spelling *spelling)
{
	const char *end, *start = find_plain_name(spelling->name, &end);

	text_append(out, start, end - start);
}

static bool matches(const char *pattern, const char *name)
{
	return name && (!strcmp(pattern, name) || !fnmatch(pattern, name, 0));
}

static bool ends_in_tag(const char *pattern, const struct spelling *spelling)
{
	const char *mark = strrchr(pattern, '#');

	return mark && !strcmp(mark, spelling->tag);
}

bool pattern_matches(const char *pattern, const struct spelling *spelling, const char *symbol)
{
	const char *end, *start = find_plain_name(spelling->bare, &end);
	size_t scope = start - spelling->bare;
	struct text stem = {0};
	bool found;

	text_append(&stem, spelling->bare, end - spelling->bare);
	found = matches(pattern, text_string(&stem)) || matches(pattern, stem.bytes + scope) ||
		matches(pattern, spelling->bare) || matches(pattern, spelling->name) ||
		(scope && (matches(pattern, start) || matches(pattern, spelling->name + scope))) ||
		matches(pattern, symbol) || ends_in_tag(pattern, spelling);
	text_free(&stem);
	return found;
}
