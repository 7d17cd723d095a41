/* Reading the program's memory where a pointer may be bad, with no signal handler. */
#ifndef CULENS_AGENT_PEEK_H
#define CULENS_AGENT_PEEK_H

#include <stdbool.h>
#include <stddef.h>

/* Costs a system call for each page. Keeps errno. */
bool peek_is_readable(const void *address, size_t size);

/*
 * The same for a few bytes that may be on a device. They nearly always lie in a caller's frame, and
 * then cost nothing after the first time.
 */
bool peek_is_on_host(const void *address, size_t size);

/* As strnlen, but returns SIZE_MAX on meeting memory that cannot be read. */
size_t peek_string_length(const char *string, size_t limit);

#endif
