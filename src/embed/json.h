/*
 * As much of JSON as culens's own answers need, since libculens links libc alone. A value is a
 * pointer to its first character. Nothing is read past the text's NUL, however it is cut or spoilt.
 */
#ifndef CULENS_EMBED_JSON_H
#define CULENS_EMBED_JSON_H

#include <stddef.h>

/* NULL if the object has no such member, or does not end. */
const char *scan_member(const char *object, const char *name);
/* 0 for anything but an array, and for NULL. */
size_t scan_length(const char *array);
/* `out` needs as many bytes as the value's own text has. */
void scan_string(const char *string, char *out);

#endif
