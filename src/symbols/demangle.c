#include "symbols/demangle.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ runtime's, which has no C header. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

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

/* The demangler refuses symbols over about 1,000 characters, and templates often make them. */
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
		if (!strncmp(start, "_GLOBAL__N", strlen("_GLOBAL__N")))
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

char *demangle_kernel(const char *symbol, const char **parameters)
{
	char *name;

	*parameters = NULL;
	if (!demangle_applies(symbol))
		return memory_string(symbol, strlen(symbol));
	name = __cxa_demangle(symbol, NULL, NULL, NULL);
	if (!name)
		return leading_name(symbol);
	*parameters = split_signature(name);
	if (!strncmp(name, "void ", strlen("void ")))
		memmove(name, name + strlen("void "), strlen(name) - strlen("void ") + 1);
	return name;
}
