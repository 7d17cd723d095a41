#include "symbols/binary.h"

#include <stdlib.h>

#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/symbol_table.h"

struct binary {
	struct elf_file *file;
	struct elf_file *debug_file; /* Or NULL. */
	enum {
		BINARY_UNREAD,
		BINARY_READ,
		BINARY_OVERWRITTEN
	} state;
	struct debug_info *info; /* Or NULL. */
	struct symbol_table symbols;
	struct names names;
};

struct binary *binary_open(int fd, const char *path, const uint8_t *build_id, size_t build_id_size)
{
	struct elf_file *file = elf_file_open(fd, path);
	struct build_id id = {build_id, build_id_size};
	struct binary *binary;

	if (!file || (id.size && !elf_file_has_id(file, id))) {
		elf_file_close(file);
		return NULL;
	}
	binary = memory_zeroed(1, sizeof(*binary));
	binary->file = file;
	return binary;
}

/* All at once, so that one check shows that it all came from the file that was opened. */
static void read_sections(struct binary *binary)
{
	bool unchanged;

	if (!elf_file_section(binary->file, "debug_info"))
		binary->debug_file = debug_file_find(binary->file);
	binary->info = debug_info_open(binary->debug_file ? binary->debug_file : binary->file);
	if (binary->debug_file)
		symbol_table_read(&binary->symbols, binary->debug_file, ".symtab");
	symbol_table_read(&binary->symbols, binary->file, ".symtab");
	symbol_table_read(&binary->symbols, binary->file, ".dynsym");
	unchanged = elf_file_finish(binary->file);
	if (binary->debug_file && !elf_file_finish(binary->debug_file))
		unchanged = false;
	binary->state = unchanged ? BINARY_READ : BINARY_OVERWRITTEN;
}

size_t binary_resolve(struct binary *binary, uint64_t address,
		      struct source_place places[BINARY_MAX_INLINED])
{
	const char *symbol;
	size_t count = 0;

	if (binary->state == BINARY_UNREAD)
		read_sections(binary);
	if (binary->state == BINARY_OVERWRITTEN)
		return 0;
	symbol = symbol_table_find(&binary->symbols, address);
	if (binary->info)
		count = debug_info_resolve(binary->info, &binary->names, address, symbol, places);
	if (!count && symbol)
		places[count++] =
			(struct source_place){.function = names_of_symbol(&binary->names, symbol)};
	return count;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	names_free(&binary->names);
	free(binary->symbols.functions.items);
	debug_info_close(binary->info);
	elf_file_close(binary->debug_file);
	elf_file_close(binary->file);
	free(binary);
}
