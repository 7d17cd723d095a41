/* The DWARF in an ELF file, with what dwz and -gsplit-dwarf have moved out of it. */
#ifndef CULENS_SYMBOLS_DWARF_FILE_H
#define CULENS_SYMBOLS_DWARF_FILE_H

#include "base/map.h"
#include "symbols/elf_file.h"
#include "symbols/entry.h"

struct dwarf_file {
	const char *path;
	Dwarf *dwarf, *shared;
	struct elf_file *shared_file;
	Elf *last_split;
	struct map sources; /* From libdw's name of a source file to ours. */
};

/* Reads all that it needs of the file, which must outlast it. It is closed after a failure too. */
bool dwarf_file_open(struct dwarf_file *dwarf, struct elf_file *file);
void dwarf_file_close(struct dwarf_file *dwarf);

/* The root of a unit's entries, which may be in a .dwo file. */
Dwarf_Die dwarf_file_entries(struct dwarf_file *dwarf, Dwarf_Die *unit);

/* Walks every unit, as entry_walk does. */
bool dwarf_file_walk(struct dwarf_file *dwarf, entry_visitor *visit, void *context);

/* The path of a source file that the unit names. NULL for NULL. It lasts until the close. */
const char *dwarf_file_source(struct dwarf_file *dwarf, Dwarf_Die *unit, const char *name);

/* Likewise, for the file that an attribute such as DW_AT_decl_file gives by number. */
const char *dwarf_file_numbered_source(struct dwarf_file *dwarf, Dwarf_Die *unit,
				       Dwarf_Attribute *number);

#endif
