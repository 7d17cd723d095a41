/* Writes JSON straight into a text. Keys are names of ours or from the tables, and need no escape.
 */
#ifndef CULENS_BASE_JSON_H
#define CULENS_BASE_JSON_H

#include <stdbool.h>

#include "base/escape.h"

/* Starts a member, or with a NULL key an element. */
static inline void json_next(struct text *out, const char *key)
{
	char last = out->bytes[out->length - 1];

	if (last != '{' && last != '[')
		text_char(out, ',');
	if (key) {
		text_char(out, '"');
		text_add(out, key);
		text_add(out, "\":");
	}
}

static inline void json_open(struct text *out, const char *key, char bracket)
{
	json_next(out, key);
	text_char(out, bracket);
}

static inline void json_string(struct text *out, const char *key, const char *string)
{
	json_next(out, key);
	if (string)
		escape_json(out, string, strlen(string));
	else
		text_add(out, "null");
}

static inline void json_number(struct text *out, const char *key, uint64_t number)
{
	json_next(out, key);
	text_unsigned(out, number);
}

static inline void json_real(struct text *out, const char *key, double number)
{
	json_next(out, key);
	text_format(out, "%.10g", number);
}

/* null for the host. */
static inline void json_device(struct text *out, int device)
{
	if (device < 0)
		json_string(out, "device", NULL);
	else
		json_number(out, "device", device);
}

static inline void json_bool(struct text *out, const char *key, bool truth)
{
	json_next(out, key);
	text_add(out, truth ? "true" : "false");
}

#endif
