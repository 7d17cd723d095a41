/* The functions that an ELF symbol table has. */
#ifndef CULENS_SYMBOLS_SYMBOL_TABLE_H
#define CULENS_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/elf_file.h"
#include "symbols/spans.h"

/* A zeroed struct is empty. */
struct symbol_table {
	const char *names; /* Belongs to the file. */
	span_list functions;
};

/* Does nothing if the table already has functions. */
void symbol_table_read(struct symbol_table *table, const struct elf_file *file,
		       const char *section);

/* The symbol as it stands in the file; or NULL. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);

#endif
