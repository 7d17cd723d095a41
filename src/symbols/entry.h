/* The attributes and children of DWARF entries, in a file that may be damaged. */
#ifndef CULENS_SYMBOLS_ENTRY_H
#define CULENS_SYMBOLS_ENTRY_H

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/memory.h"

typedef LIST(Dwarf_Die) entry_list;

/* These two also look in the entry's declaration. They give NULL where there is none. */
const char *entry_string(Dwarf_Die *die, unsigned int attribute);
const char *entry_linkage_name(Dwarf_Die *die);

uint64_t entry_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);
bool entry_flag(Dwarf_Die *die, unsigned int attribute);

/* `to` may be `die`. */
bool entry_follow(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *to);

/* The entry's type, from its type unit if it has one. False for void. `type` may be `die`. */
bool entry_type(Dwarf_Die *die, Dwarf_Die *type);

/* Only the declaration lies inside its class or namespace. */
Dwarf_Die entry_declaration(Dwarf_Die die);

/* Moves to the next sibling, and never backwards. */
bool entry_next(Dwarf_Die *die);

#define entry_for_each_child(child, parent)                                                        \
	for (bool more_ = !dwarf_child(parent, child); more_; more_ = entry_next(child))

static inline bool entry_is_record(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* `scope` stands for the names around the entry. Returns whether to visit its children too. */
typedef bool entry_visitor(void *context, Dwarf_Die *die, uint64_t scope);

/* Visits no entry twice. False if it met damage. */
bool entry_walk(Dwarf_Die *unit, entry_visitor *visit, void *context);

/* The scope of what lies inside a name. The outermost is 0. */
uint64_t entry_scope(uint64_t outer, const char *name, size_t length);

#endif
