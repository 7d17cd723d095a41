/* A code object's names and lines. CPython's own functions for these may lock or allocate. */
#include <string.h>

#include "agent/python.h"
#include "agent/python_layout.h"

#define REPLACEMENT_CHARACTER 0xfffd

struct span {
	const uint8_t *at, *end;
	unsigned width; /* Of an item, in bytes. */
};

static struct span line_table(const char *code)
{
	const char *body = POINTER(code, python.layout.code.lines) + python.layout.header;
	const uint8_t *data = (const uint8_t *)body + PYTHON_BYTES_DATA;

	return (struct span){data, data + FIELD(size_t, body, PYTHON_LENGTH), 1};
}

static struct span characters(const char *string)
{
	const struct python_layout *layout = &python.layout;
	const char *body = string + layout->header;
	uint32_t state = FIELD(uint32_t, body, PYTHON_STRING_STATE) >> layout->string.kind_bit;
	bool compact = state & 8, ascii = state & 16;
	unsigned width = state & 7;
	const uint8_t *data =
		(const uint8_t *)string +
		(compact && ascii ? layout->string.ascii_size : layout->string.compact_size);

	if (!compact) /* An instance of a subclass of str. */
		data = FIELD(const uint8_t *, data, 0);
	return (struct span){data, data + FIELD(size_t, body, PYTHON_LENGTH) * width, width};
}

/* The products do not wait for each other: a key that moves on makes their order count. */
static ALWAYS_INLINE uint64_t hash_span(struct span span, uint64_t key)
{
	size_t size = span.end - span.at;
	uint64_t words[2] = {0}, sum = python_mix(size << 3 | span.width, key);

	for (; span.end - span.at > 16; span.at += 16, key += 0xa0761d6478bd642f) {
		memcpy(words, span.at, 16);
		sum += python_mix(words[0] + key, words[1] - key);
	}
	if (size >= 16) {
		memcpy(words, span.end - 16, 16);
	} else if (size >= 8) {
		memcpy(&words[0], span.at, 8);
		memcpy(&words[1], span.end - 8, 8);
	} else {
		for (; span.at < span.end; span.at++)
			words[0] = words[0] << 8 | *span.at;
	}
	return sum + python_mix(words[0] + key, words[1] - key);
}

/* Not by the hashes that strings keep: those are absent until something asks for them. */
uint64_t python_hash_source(const char *code)
{
	const struct python_layout *layout = &python.layout;

	return hash_span(characters(POINTER(code, layout->code.file)), 0xe7037ed1a0b428db) +
	       hash_span(characters(POINTER(code, layout->code.name)), 0x8ebc6af09c88c6e3) +
	       hash_span(line_table(code), 0x589965cc75374cc3) +
	       python_mix(FIELD(uint32_t, code, layout->code.first_line), 0);
}

static void copy_as_utf8(char out[PYTHON_MAX_TEXT], const char *string)
{
	static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
	size_t length = 0;

	for (struct span text = characters(string); text.at < text.end; text.at += text.width) {
		uint32_t point = text.width == 1   ? *text.at
				 : text.width == 2 ? FIELD(uint16_t, text.at, 0)
						   : FIELD(uint32_t, text.at, 0);
		unsigned more;

		if (!point || (point >= 0xd800 && point <= 0xdfff))
			point = REPLACEMENT_CHARACTER;
		more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
		if (length + more + 1 >= PYTHON_MAX_TEXT)
			break;
		out[length++] = lead[more] | point >> 6 * more;
		while (more--)
			out[length++] = 0x80 | (point >> 6 * more & 0x3f);
	}
	out[length] = '\0';
}

/* Lines are added as unsigned: a program can give its code any first line, and any table. */

/* Pairs: the bytes to the next change of line, and that change. */
static int line_in_3_9(struct span table, int line, int offset)
{
	for (; table.end - table.at >= 2 && (offset -= table.at[0]) >= 0; table.at += 2)
		line += (unsigned)(int8_t)table.at[1];
	return line;
}

/* Pairs: the bytes in a range, and the change of line at its start. */
static int line_in_3_10(struct span table, int line, int offset)
{
	for (; table.end - table.at >= 2; table.at += 2) {
		bool has_line = (int8_t)table.at[1] != INT8_MIN;

		line += has_line ? (unsigned)(int8_t)table.at[1] : 0;
		offset -= table.at[0];
		if (offset < 0)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, lowest first, with 0x40 on all but the last. The lowest bit is the sign. */
static int signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;

	for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
		value |= (uint32_t)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40))
			break;
	}
	return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* Only an entry's first byte has the top bit. Then come 4 bits of form, and 3 of length less 1. */
static int line_from_3_11(struct span table, int line, int offset)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		LONG_FORM = 14,
		NO_LINE = 15
	};

	for (; table.at < table.end; table.at++) {
		int form = *table.at >> 3 & 15;

		if (!(*table.at & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += (unsigned)signed_varint(table.at + 1, table.end);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += (unsigned)(form - SAME_LINE);
		offset -= ((*table.at & 7) + 1) * 2;
		if (offset < 0)
			return form == NO_LINE ? 0 : line;
	}
	return 0;
}

void python_describe(const struct python_frame *frame, struct python_source *source)
{
	static int (*const decoders[])(struct span, int, int) = {line_in_3_9, line_in_3_10,
								 line_from_3_11};
	const struct python_layout *layout = &python.layout;
	int line = FIELD(int, frame->code, layout->code.first_line), offset = frame->offset;

	copy_as_utf8(source->file, POINTER(frame->code, layout->code.file));
	copy_as_utf8(source->function, POINTER(frame->code, layout->code.name));
	if (offset >= 0) /* It is negative until the frame starts. */
		line = decoders[LEAST(layout->minor, 11) - 9](line_table(frame->code), line,
							      offset);
	source->line = MOST(line, 0);
}
