#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void text_free(struct text *text)
{
	free(text->bytes);
	*text = (struct text){0};
}

void text_format(struct text *text, const char *pattern, ...)
{
	/* Nearly always it fits in the room that there is, and is formatted once. */
	for (size_t needed = 0;;) {
		char *at = text_room(text, needed);
		size_t room = text->capacity - text->length;
		va_list arguments;
		int size;

		va_start(arguments, pattern);
		size = vsnprintf(at, room, pattern, arguments);
		va_end(arguments);
		needed = MOST(size, 0);
		if (needed < room) {
			text->length += needed;
			return;
		}
	}
}

void text_padded(struct text *text, uint64_t value, int digits)
{
	char buffer[20];
	int count = 0;

	do {
		buffer[sizeof(buffer) - ++count] = (char)('0' + value % 10);
		value /= 10;
	} while (value || count < digits);
	text_append(text, buffer + sizeof(buffer) - count, count);
}

void text_unsigned(struct text *text, uint64_t value)
{
	text_padded(text, value, 1);
}

void text_signed(struct text *text, int64_t value)
{
	if (value < 0)
		text_char(text, '-');
	text_unsigned(text, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void text_hex(struct text *text, uint64_t value)
{
	char buffer[16];
	int count = 0;

	do {
		buffer[sizeof(buffer) - ++count] = hex_digits[value & 15];
		value >>= 4;
	} while (value);
	text_add(text, "0x");
	text_append(text, buffer + sizeof(buffer) - count, count);
}

void text_hex_bytes(struct text *text, const void *bytes, size_t size)
{
	for (const uint8_t *byte = bytes; size--; byte++) {
		text_char(text, hex_digits[*byte >> 4]);
		text_char(text, hex_digits[*byte & 15]);
	}
}

void text_real(struct text *text, double value, size_t size)
{
	char buffer[32];

	for (int digits = size <= 4 ? 6 : 15; digits <= 17; digits++) {
		snprintf(buffer, sizeof(buffer), "%.*g", digits, value);
		if (size <= 4 ? strtof(buffer, NULL) == (float)value
			      : strtod(buffer, NULL) == value)
			break;
	}
	text_add(text, buffer);
	if (!buffer[strspn(buffer, "-0123456789")])
		text_add(text, ".0");
}

void text_grouped(struct text *text, uint64_t value)
{
	if (value >= 1000) {
		text_grouped(text, value / 1000);
		text_char(text, ',');
	}
	text_padded(text, value % 1000, value >= 1000 ? 3 : 1);
}

void text_count(struct text *text, uint64_t count, const char *one, const char *many)
{
	text_grouped(text, count);
	text_char(text, ' ');
	text_add(text, count == 1 ? one : many);
}

void text_size(struct text *text, uint64_t bytes)
{
	static const char *const units[] = {"", " KiB", " MiB", " GiB", " TiB", " PiB"};
	size_t unit = 0;

	for (; bytes && bytes % KIB == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= KIB;
	text_unsigned(text, bytes);
	text_add(text, units[unit]);
}

void text_rough(struct text *text, double value)
{
	if (value >= 100)
		text_grouped(text, (uint64_t)LEAST(value + 0.5, 1e19));
	else
		text_format(text, "%.3g", value);
}

void text_rough_size(struct text *text, double bytes)
{
	static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
	size_t unit = 0;

	for (; bytes >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= KIB;
	text_rough(text, bytes);
	text_add(text, units[unit]);
}

void text_duration(struct text *text, uint64_t ns)
{
	static const char *const units[] = {" ns", " us", " ms", " s"};
	uint64_t scale = 1;
	size_t unit = 0;

	for (; ns / scale >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		scale *= 1000;
	text_unsigned(text, ns / scale);
	if (unit && ns / scale < 10 && ns % scale * 10 / scale) {
		text_char(text, '.');
		text_unsigned(text, ns % scale * 10 / scale);
	}
	text_add(text, units[unit]);
}

char *string_trim(char *string)
{
	static const char blanks[] = " \t\r\n";
	size_t length = strlen(string);

	while (length && strchr(blanks, string[length - 1]))
		string[--length] = '\0';
	return string + strspn(string, blanks);
}

int text_flush(struct text *text, int fd)
{
	size_t length = text->length;

	text->length = 0;
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, text->bytes + done, length - done);

		/* A program may make the stderr that we share non-blocking. */
		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
