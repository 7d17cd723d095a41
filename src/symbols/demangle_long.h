/* The C++ runtime's demangler, and a way round its refusal of long symbols. */
#ifndef CULENS_SYMBOLS_DEMANGLE_LONG_H
#define CULENS_SYMBOLS_DEMANGLE_LONG_H

#define LONGEST_DEMANGLED 1024

/* The caller frees the name. NULL if the symbol is refused, could stall, or gives over 256 KiB. */
char *demangle_short(const char *symbol);

/*
 * For a symbol that is longer than LONGEST_DEMANGLED. If it cannot be had whole, the name's start
 * is given, with "...>" to close each list that is cut short. The caller frees it. NULL if neither
 * can.
 */
char *demangle_long(const char *symbol);

#endif
