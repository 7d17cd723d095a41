/* Follows a unit that -gsplit-dwarf left as a skeleton to its .dwo file. */
#ifndef CULENS_SYMBOLS_SPLIT_UNIT_H
#define CULENS_SYMBOLS_SPLIT_UNIT_H

#include <elfutils/libdw.h>

/*
 * The root of the unit's entries; else the unit itself. `path` is the file that has the unit.
 * *last starts as NULL, and saves copying a .dwp package again for each of its units.
 */
Dwarf_Die split_unit_load(Dwarf_Die *unit, const char *path, Elf **last);

#endif
