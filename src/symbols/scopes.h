/* Which DWARF entry has an address, and which entry encloses another. */
#ifndef CULENS_SYMBOLS_SCOPES_H
#define CULENS_SYMBOLS_SCOPES_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/map.h"
#include "symbols/spans.h"

/* A zeroed struct is empty. A unit is indexed when it is first asked about. */
struct scopes {
	struct map units;
};

/* The innermost function, inlined or not, at an address in the unit; or NULL. */
Dwarf_Die *scopes_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address);

/* The function, class or namespace around a type or an entry of those kinds; or NULL. */
Dwarf_Die *scopes_around(struct scopes *scopes, Dwarf_Die *die);

/* Functions that the linker discarded from the unit seem to lie between 0 and this address. */
uint64_t scopes_discarded_end(struct scopes *scopes, Dwarf_Die *unit);
void scopes_free(struct scopes *scopes);

/* Adds the addresses of a unit or a function, and says whether it has any. */
bool scopes_add_code(span_list *spans, Dwarf_Die *die, uint32_t value, uint32_t rank);

#endif
