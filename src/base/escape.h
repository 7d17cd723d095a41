/* Text from a traced program is any bytes at all. These keep it text. */
#ifndef CULENS_BASE_ESCAPE_H
#define CULENS_BASE_ESCAPE_H

#include "base/text.h"

/* Control characters and broken UTF-8 become \n or \x1b. The second form adds C's quotes. */
void escape_terminal(struct text *out, const char *bytes, size_t size);
void escape_quoted(struct text *out, const char *bytes, size_t size);

/* A JSON string, with its quotes. Broken UTF-8 becomes U+FFFD. */
void escape_json(struct text *out, const char *bytes, size_t size);

static inline void escape_string(struct text *out, const char *string)
{
	escape_terminal(out, string, strlen(string));
}

#endif
