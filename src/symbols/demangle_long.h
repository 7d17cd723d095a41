/* The C++ runtime's demangler, and a way round its refusal of long symbols. */
#ifndef CULENS_SYMBOLS_DEMANGLE_LONG_H
#define CULENS_SYMBOLS_DEMANGLE_LONG_H

#include <stddef.h>

#define LONGEST_DEMANGLED 1024

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ runtime's, which has no C header. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/*
 * For a symbol that is longer than that. If it cannot be had whole, the name's start is given,
 * with "...>" to close each list that is cut short. The caller frees it. NULL if neither can.
 */
char *demangle_long(const char *symbol);

#endif
