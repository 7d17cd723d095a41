#include "base/escape.h"

#include <stdbool.h>

/* The length of the well-formed UTF-8 character at `at`, or 0. */
static size_t decode(const uint8_t *at, size_t size, uint32_t *code)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length = *at < 0x80 ? 1 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;

	*code = *at;
	if (length <= 1)
		return length;
	if (length > size || *at >= 0xf8)
		return 0;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

/* Besides C0 and C1, the characters that break a line or reorder it. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

enum style {
	BARE,
	QUOTED,
	JSON,
};

/* How many bytes need no thought in any style. Nearly all of a symbol is one such run. */
static size_t plain_run(const char *bytes, size_t size)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	size_t run = 0;

	for (uint64_t word; run + sizeof(word) <= size; run += sizeof(word)) {
		memcpy(&word, bytes + run, sizeof(word));
		/* Each term sets a byte's top bit: over '~', under ' ', a quote or a backslash. */
		if ((word | (word + ones) | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
		     ((word ^ ones * '\\') - ones)) &
		    ones * 0x80)
			break;
	}
	return run;
}

static void escape(struct text *out, const char *bytes, size_t size, enum style style)
{
	if (style != BARE)
		text_char(out, '"');
	for (size_t at = 0; at < size;) {
		uint32_t code;
		size_t length = plain_run(bytes + at, size - at);

		text_append(out, bytes + at, length);
		at += length;
		if (at == size)
			break;
		length = decode((const uint8_t *)bytes + at, size - at, &code);
		if (length == 1 && (code == '\n' || code == '\t')) {
			text_add(out, code == '\n' ? "\\n" : "\\t");
		} else if (length && !is_control(code)) {
			if (style != BARE && (code == '"' || code == '\\'))
				text_char(out, '\\');
			text_append(out, bytes + at, length);
		} else if (style == JSON) {
			text_format(out, "\\u%04x", length ? code : 0xfffd);
		} else {
			length = 1;
			text_add(out, "\\x");
			text_hex_bytes(out, bytes + at, 1);
		}
		at += MOST(length, 1);
	}
	if (style != BARE)
		text_char(out, '"');
}

void escape_terminal(struct text *out, const char *bytes, size_t size)
{
	escape(out, bytes, size, BARE);
}

void escape_quoted(struct text *out, const char *bytes, size_t size)
{
	escape(out, bytes, size, QUOTED);
}

void escape_json(struct text *out, const char *bytes, size_t size)
{
	escape(out, bytes, size, JSON);
}
