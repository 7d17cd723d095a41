#include "embed/json.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_separators(const char *at)
{
	return at + strspn(at, " \t\r\n,:");
}

static const char *skip_string(const char *at)
{
	for (at++; *at != '"'; at++)
		if (!*at || (*at == '\\' && !*++at))
			return NULL;
	return at + 1;
}

/* The start of what follows the value, or NULL if the text ends in it. */
static const char *skip_value(const char *at)
{
	size_t depth = 0;

	do {
		if (!*at)
			return NULL;
		if (*at == '"') {
			at = skip_string(at);
		} else if (strchr("[{", *at)) {
			depth++, at++;
		} else if (strchr("]}", *at)) {
			at = depth-- ? at + 1 : NULL;
		} else {
			at += strcspn(at, depth ? "\"[]{}" : "\"[]{},");
		}
	} while (at && depth);
	return at ? skip_separators(at) : NULL;
}

const char *scan_member(const char *object, const char *name)
{
	const char *at = skip_separators(object), *found = NULL;
	size_t length = strlen(name);

	if (*at != '{')
		return NULL;
	at = skip_separators(at + 1);
	while (at && *at == '"') {
		const char *value = skip_value(at);

		if (!strncmp(at + 1, name, length) && at[length + 1] == '"')
			found = value;
		at = value ? skip_value(value) : NULL;
	}
	return at && *at == '}' ? found : NULL;
}

size_t scan_length(const char *array)
{
	size_t count = 0;

	if (!array || *array != '[')
		return 0;
	for (const char *at = skip_separators(array + 1); at && *at != ']'; at = skip_value(at))
		count++;
	return count;
}

/* culens escapes only single characters of the first plane, so there are no pairs to join. */
static char *put_utf8(char *out, uint32_t code)
{
	if (code >= 0x800) {
		*out++ = (char)(0xe0 | code >> 12);
		*out++ = (char)(0x80 | (code >> 6 & 0x3f));
	} else if (code >= 0x80) {
		*out++ = (char)(0xc0 | code >> 6);
	}
	*out++ = (char)(code < 0x80 ? code : 0x80 | (code & 0x3f));
	return out;
}

void scan_string(const char *string, char *out)
{
	static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
	const char *end = *string == '"' ? skip_string(string) : NULL;

	for (const char *at = string + 1; end && at < end - 1; at++) {
		if (*at != '\\') {
			*out++ = *at;
		} else if (*++at == 'u' && end - at > 5) {
			char digits[] = {at[1], at[2], at[3], at[4], 0};

			out = put_utf8(out, strtoul(digits, NULL, 16) & 0xffff);
			at += 4;
		} else {
			const char *letter = strchr(letters, *at);

			*out++ = *(letter ? &meanings[letter - letters] : at);
		}
	}
	*out = '\0';
}
