/* Reads a file that a person has written, however their editor saved it. */
#ifndef CULENS_BASE_TEXT_FILE_H
#define CULENS_BASE_TEXT_FILE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

#define STANDARD_INPUT "standard input"

/* Gives UTF-8. The path "-" is standard input. The caller frees the text, also after a failure. */
int text_file_load(const char *path, size_t limit, struct text *out, struct error *err);

/*
 * Likewise from a path alone, with no byte order mark, "\n" at each line's end, and one space for
 * each run of blanks.
 */
int text_file_read(const char *path, size_t limit, struct text *out, struct error *err);

/* Adds as much as is sound, and returns whether that was all. `encoding` is as iconv names it. */
bool text_from_utf16(struct text *out, const char *encoding, const char *bytes, size_t size);

#endif
