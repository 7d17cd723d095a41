/* Names of templates that fit on a line: C++'s with <> and Julia's with {}. */
#ifndef CULENS_PARAMS_SHORT_NAME_H
#define CULENS_PARAMS_SHORT_NAME_H

#include <stdbool.h>

#include "base/text.h"

/*
 * Adds the name for a terminal, in at most `width` bytes before escapes; with 0, whole. It loses
 * first the namespaces of its arguments, then their innermost levels, and at last its middle.
 * Returns whether it lost anything.
 */
bool short_name(struct text *out, const char *name, size_t width);

/* Likewise for any text, which loses only its middle. */
void short_ends(struct text *out, const char *name, size_t width);

/* The columns that UTF-8 takes, unless it has East Asian characters. */
size_t shown_width(const char *text);

#endif
