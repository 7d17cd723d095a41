/* Source lines and inlined calls, from DWARF. */
#ifndef CULENS_SYMBOLS_DEBUG_INFO_H
#define CULENS_SYMBOLS_DEBUG_INFO_H

#include "symbols/binary.h"
#include "symbols/elf_file.h"
#include "symbols/names.h"

struct debug_info;

/* Reads all that it needs of the file, which must outlast it. NULL if there is no DWARF. */
struct debug_info *debug_info_open(struct elf_file *file);

/* As binary_resolve. `symbol` is what the symbol table has at the address; or NULL. */
size_t debug_info_resolve(struct debug_info *info, struct names *names, uint64_t address,
			  const char *symbol, struct source_place places[BINARY_MAX_INLINED]);
void debug_info_close(struct debug_info *info);

#endif
