/* Finds the local files that hold debug information for another. */
#ifndef CULENS_SYMBOLS_DEBUG_FILE_H
#define CULENS_SYMBOLS_DEBUG_FILE_H

#include "symbols/elf_file.h"

/* What was stripped from the file; or NULL. */
struct elf_file *debug_file_find(const struct elf_file *file);

/* What dwz moved out of the file, to share it with others; or NULL. */
struct elf_file *debug_file_find_shared(const struct elf_file *file);

#endif
