#include "symbols/demangle.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "base/text.h"
#include "symbols/demangle_long.h"

/* Cuts "name(list)" in two, and returns the list; or NULL. */
static char *split_signature(char *signature)
{
	size_t length = strlen(signature);
	int depth = 0;

	if (!length || signature[length - 1] != ')')
		return NULL;
	for (size_t at = length; at--;) {
		depth += (signature[at] == ')') - (signature[at] == '(');
		if (!depth) {
			signature[at] = signature[length - 1] = '\0';
			return signature + at + 1;
		}
	}
	return NULL;
}

/* For a symbol that the demangler refuses. */
static char *leading_name(const char *symbol)
{
	const char *at = symbol + strlen("_Z");
	bool nested = *at == 'N';
	struct text name = {0};

	for (at += nested || *at == 'L'; isdigit((unsigned char)*at) && (nested || !name.length);) {
		char *start;
		size_t length = strtoul(at, &start, 10);

		if (strnlen(start, length) < length)
			break;
		if (name.length)
			text_add(&name, "::");
		if (starts_with(start, "_GLOBAL__N"))
			text_add(&name, "(anonymous namespace)");
		else
			text_append(&name, start, length);
		at = start + length;
	}
	if (!name.length)
		text_add(&name, symbol);
	else if (*at == 'I')
		text_add(&name, "<...>");
	return text_string(&name);
}

const char *demangle_without_unit(const char *symbol)
{
	size_t length;
	char *unit;

	if (!starts_with(symbol, DEMANGLE_UNIT_PREFIX))
		return symbol;
	length = strtoul(symbol + strlen(DEMANGLE_UNIT_PREFIX), &unit, 10);
	return length < strlen(unit) && length + 2 < strlen(unit) ? unit + length + 2 : symbol;
}

char *demangle_kernel(const char *symbol, const char **parameters)
{
	char *name;

	*parameters = NULL;
	symbol = demangle_without_unit(symbol);
	if (!demangle_applies(symbol))
		return memory_string(symbol, strlen(symbol));
	name = strlen(symbol) > LONGEST_DEMANGLED ? demangle_long(symbol) : demangle_short(symbol);
	if (!name)
		return leading_name(symbol);
	*parameters = split_signature(name);
	if (starts_with(name, "void "))
		memmove(name, name + strlen("void "), strlen(name) - strlen("void ") + 1);
	return name;
}

const char *demangle_next_parameter(const char **list, size_t *length)
{
	const char *start = *list, *at = start;

	if (!*start)
		return NULL;
	for (int depth = 0; *(at += strcspn(at, "(<{[)>}],")) && (*at != ',' || depth); at++)
		depth += !!strchr("(<{[", *at) - !!strchr(")>}]", *at);
	*length = at - start;
	*list = at + strspn(at, ", ");
	return start;
}

/*
 * A symbol has its name first and its types after. So the shortest start of it that demangles is
 * the bare name, which spares us telling a return type from a name in C++'s own syntax.
 */
static char *demangle_shortest(char *symbol)
{
	bool nested = symbol[2] == 'N' || symbol[2] == 'Z';
	size_t length = strnlen(symbol, LONGEST_DEMANGLED);
	char *name = NULL;

	for (size_t end = starts_with(symbol, "_ZSt") ? 5 : 3; !name && end <= length; end++) {
		char next = symbol[end];

		/* Template arguments and ABI tags are still the name. */
		if (next == 'I' || next == 'B' || (nested && symbol[end - 1] != 'E'))
			continue;
		symbol[end] = '\0';
		name = demangle_short(symbol);
		symbol[end] = next;
	}
	return name;
}

/* Steps over what leading_name does not know, as no kernel has it: "local", "const" and "std". */
static char *leading_function_name(const char *symbol)
{
	const char *at = symbol + strlen("_Z") + strspn(symbol + strlen("_Z"), "ZNVKROL");
	bool standard = starts_with(at, "St");
	struct text plain = {0};
	char *name;

	if (!standard && !isdigit((unsigned char)*at))
		return leading_name(symbol);
	text_format(&plain, "_ZN%s%s", standard ? "3std" : "", standard ? at + 2 : at);
	name = leading_name(text_string(&plain));
	text_free(&plain);
	return name;
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};

	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
		if (starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return at;
}

/* Past an ABI tag, final qualifiers, or the "(int) const" of "f(int) const::{lambda()#1}". */
static const char *skip_clutter(const char *at)
{
	const char *end = at;
	int depth = 0;

	if (starts_with(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1;
	if (*at == ' ' && !*skip_qualifiers(at))
		return skip_qualifiers(at);
	if (*at != '(' || starts_with(at, "(anonymous "))
		return at;
	do
		depth += (*end == '(') - (*end == ')');
	while (*++end && depth);
	end = skip_qualifiers(end);
	return starts_with(end, "::") ? end : at;
}

static void remove_clutter(char *name)
{
	for (const char *at = name, *next; *at; at = next) {
		next = skip_clutter(at);
		if (next == at)
			*name++ = *next++;
	}
	*name = '\0';
}

char *demangle_function(const char *symbol)
{
	/* Only these, as other languages than C put dots in their names. */
	static const char *const clones[] = {".cold",	   ".part.", ".isra.",	   ".constprop.",
					     ".lto_priv.", ".llvm.", ".localalias"};
	char *bare = memory_string(symbol, strcspn(symbol, "@")), *name;

	for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
		char *suffix = strstr(bare, clones[i]);

		if (suffix)
			*suffix = '\0';
	}
	if (!demangle_applies(bare))
		return bare;
	name = demangle_shortest(bare);
	if (name)
		remove_clutter(name);
	else
		name = leading_function_name(bare);
	free(bare);
	return name;
}
