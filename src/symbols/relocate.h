/* Does for the DWARF of an object file what the linker would. */
#ifndef CULENS_SYMBOLS_RELOCATE_H
#define CULENS_SYMBOLS_RELOCATE_H

#include "symbols/elf_file.h"

/* Only offsets between its sections come out right, not addresses. Other files are left alone. */
void relocate_dwarf(struct elf_file *file);

#endif
