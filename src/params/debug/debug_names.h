/* The names of DWARF's types, as a C++ programmer would write them. */
#ifndef CULENS_PARAMS_DEBUG_NAMES_H
#define CULENS_PARAMS_DEBUG_NAMES_H

#include "base/text.h"
#include "symbols/entry.h"
#include "symbols/scopes.h"

/* The most typedefs and qualifiers around one type. */
#define MOST_ALIASES 1000

/* A typedef or a qualifier. */
bool debug_is_alias(Dwarf_Die *type);

/* Goes through all of those. False if that ends in void, or not at all. */
bool debug_peel(Dwarf_Die *type);

/* The elements in one dimension of an array; 0 if it has no bound. */
uint64_t debug_range_count(Dwarf_Die *range);

/* What nvcc passes in place of an extended lambda. `name` may be NULL. */
bool debug_is_lambda_wrapper(const char *name);

/* Without outermost qualifiers. Adds nothing for a struct, union or enum that has no name. */
void debug_name_type(struct text *out, struct scopes *scopes, Dwarf_Die *type);

/* The entry's own name, after those of its classes and namespaces, inline ones if asked. */
void debug_name_entry(struct text *out, struct scopes *scopes, Dwarf_Die *die, bool with_inline);

#endif
