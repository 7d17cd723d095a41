/* Finds types in DWARF by a name that a person has typed. */
#ifndef CULENS_PARAMS_DEBUG_SEARCH_H
#define CULENS_PARAMS_DEBUG_SEARCH_H

#include "params/debug/debug_layout.h"

/*
 * Outer scopes may be left out, unless "::" comes first, and so may a template's arguments.
 * A mere declaration is given only if nothing else is. Returns false if it met damage.
 */
bool debug_search_type(struct debug_layouts *layouts, const char *name, entry_list *found);

#endif
