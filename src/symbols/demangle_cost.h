/* A look at a symbol before the C++ runtime's demangler gets it. */
#ifndef CULENS_SYMBOLS_DEMANGLE_COST_H
#define CULENS_SYMBOLS_DEMANGLE_COST_H

#include <stdbool.h>

/*
 * The demangler searches a pack's pattern, unfolded, before it prints any of it, so a limit on the
 * name cannot stop it there. This tells whether substitutions could make that search take minutes.
 * It is an estimate, since it does not know the grammar.
 */
bool demangle_could_stall(const char *symbol);

#endif
