#include "symbols/demangle_cost.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/prefix.h"
#include "symbols/demangle_long.h"

#define BASE_36 "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MOST_NODES 1e8

/* Nearly every real pattern is a parameter, as in "DpRKT_", and needs no search. */
static bool starts_search(const char *at)
{
	if (!starts_with(at, "Dp") && !starts_with(at, "sp") && !starts_with(at, "sZ"))
		return false;
	at += 2 + strspn(at + 2, "PROKV");
	return *at != 'T' && !starts_with(at, "fp");
}

static const char *skip_identifier(const char *at)
{
	char *start;
	size_t length = strtoul(at, &start, 10);

	return strnlen(start, length) == length ? start + length : start;
}

/* A substitution is complete before it, or any later one, is first used: all so far bounds it. */
bool demangle_could_stall(const char *symbol)
{
	float bounds[LONGEST_DEMANGLED], nodes = 1;
	bool is_searched = false;
	size_t bounded = 0;

	for (const char *at = symbol; *at && nodes < MOST_NODES;) {
		size_t digits = *at == 'S' ? strspn(at + 1, BASE_36) : 0, index;

		if (*at != 'S' || at[1 + digits] != '_') {
			is_searched = is_searched || starts_search(at);
			at = isdigit((unsigned char)*at) ? skip_identifier(at) : at + 1;
			continue;
		}
		index = digits ? LEAST(strtoul(at + 1, NULL, 36), ARRAY_SIZE(bounds) - 2) + 1 : 0;
		while (bounded <= index)
			bounds[bounded++] = nodes;
		nodes += is_searched ? bounds[index] : 0;
		at += digits + 2;
	}
	return nodes >= MOST_NODES;
}
