/* A growing run of bytes. A zeroed struct is empty. */
#ifndef CULENS_BASE_TEXT_H
#define CULENS_BASE_TEXT_H

#include <stdint.h>
#include <string.h>

#include "base/macros.h"
#include "base/memory.h"

struct text {
	char *bytes;
	size_t length, capacity;
};

/* Where the next `size` bytes go. The caller adds to length what it wrote there. */
static inline char *text_room(struct text *text, size_t size)
{
	if (unlikely(text->length + size >= text->capacity))
		text->bytes = memory_grow(text->bytes, &text->capacity, text->length + size + 1, 1);
	return text->bytes + text->length;
}

static inline void text_append(struct text *text, const void *bytes, size_t size)
{
	if (size)
		memcpy(text_room(text, size), bytes, size);
	text->length += size;
}

static inline void text_add(struct text *text, const char *string)
{
	text_append(text, string, strlen(string));
}

static inline void text_char(struct text *text, char c)
{
	*text_room(text, 1) = c;
	text->length++;
}

/* The bytes with a NUL after them, until the next change. */
static inline char *text_string(struct text *text)
{
	*text_room(text, 0) = '\0';
	return text->bytes;
}

void text_free(struct text *text);
void text_format(struct text *text, const char *pattern, ...) PRINTF_LIKE(2);
void text_padded(struct text *text, uint64_t value, int digits);
void text_unsigned(struct text *text, uint64_t value);
void text_signed(struct text *text, int64_t value);
void text_hex(struct text *text, uint64_t value);
void text_hex_bytes(struct text *text, const void *bytes, size_t size);

/* The fewest digits that read back as the same float (size 4 or less) or double. */
void text_real(struct text *text, double value, size_t size);

/* "1,234,567", and "1 call" or "1,200 calls". */
void text_grouped(struct text *text, uint64_t value);
void text_count(struct text *text, uint64_t count, const char *one, const char *many);

/* "4 MiB" where that is exact, else the number of bytes. */
void text_size(struct text *text, uint64_t bytes);

/* To about three digits: "512 B", "1.25 GiB". */
void text_rough_size(struct text *text, double bytes);

/* Likewise: "0.25", "12.5", "1,200". */
void text_rough(struct text *text, double value);
void text_duration(struct text *text, uint64_t ns);

/* Cuts blanks and line ends off its end, in place. Returns it past those at its start. */
char *string_trim(char *string);

/* Writes and empties the text. Returns 0 or -errno. */
int text_flush(struct text *text, int fd);

/* Somewhere to write: as text_flush. */
struct text_sink {
	int (*write)(void *context, struct text *text);
	void *context;
};

#endif
