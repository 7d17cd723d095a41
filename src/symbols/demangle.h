/* Turns symbols into the names that people wrote. The caller frees each name. */
#ifndef CULENS_SYMBOLS_DEMANGLE_H
#define CULENS_SYMBOLS_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/* The demangler would take a plain name such as "f" for a type. */
static inline bool demangle_applies(const char *symbol)
{
	return symbol[0] == '_' && symbol[1] == 'Z';
}

#define DEMANGLE_UNIT_PREFIX "__nv_static_"

/* Under -rdc, nvcc puts "__nv_static_3_abc_" before the symbol of a static kernel. */
const char *demangle_without_unit(const char *symbol);

/* *parameters is the text inside the parentheses, which lasts as long as the name; or NULL. */
char *demangle_kernel(const char *symbol, const char **parameters);

/* Steps over the next type in such a list, and gives its length. NULL when there is no more. */
const char *demangle_next_parameter(const char **list, size_t *length);

/* Without return type, parameters, qualifiers, ABI tags, version, or the suffix of a clone. */
char *demangle_function(const char *symbol);

#endif
