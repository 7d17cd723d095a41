#include "symbols/symbol_table.h"

#include <string.h>

#include "base/macros.h"

/* Of aliases: fewest leading underscores, then exported, then shortest ("free", not "cfree"). */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	uint32_t underscores = LEAST(strspn(name, "_"), 255);
	uint32_t local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

	return ~(underscores << 16 | local << 8 | (uint32_t)strnlen(name, 255));
}

void symbol_table_read(struct symbol_table *table, const struct elf_file *file, const char *section)
{
	Elf_Scn *found = elf_file_section(file, section);
	Elf_Data *symbols, *names;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (table->functions.count || !gelf_getshdr(found, &header))
		return;
	symbols = elf_getdata(found, NULL);
	names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
	if (!names || !names->d_buf || !names->d_size || ((char *)names->d_buf)[names->d_size - 1])
		return;
	table->names = names->d_buf;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_name < names->d_size && table->names[symbol.st_name])
			spans_add(&table->functions, symbol.st_value,
				  symbol.st_value + symbol.st_size, symbol.st_name,
				  rank_of(&symbol, table->names + symbol.st_name));
	}
	spans_sort(&table->functions);
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct span *span = spans_find(&table->functions, address);

	return span ? table->names + span->value : NULL;
}
