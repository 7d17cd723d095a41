/*
 * Only libdw can tie a .dwo file to its skeleton, and it insists on opening and mapping the file
 * itself. So we look before it opens, and replace its mapping afterwards.
 */
#include "symbols/split_unit.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "symbols/elf_file.h"
#include "symbols/entry.h"
#include "symbols/path.h"

static bool is_special(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	struct stat status;
	bool special = !stat(path, &status) && !S_ISREG(status.st_mode);

	free(path);
	return special;
}

/* libdw looks beside the file that has the skeleton, then where the compiler ran. */
static bool is_safe_to_open(Dwarf_Die *unit, const char *path)
{
	const char *name = entry_string(unit, DW_AT_dwo_name);
	char *folder = path_folder(path), *compiled;
	bool safe;

	name = name ? name : entry_string(unit, DW_AT_GNU_dwo_name);
	compiled = path_join(entry_string(unit, DW_AT_comp_dir), name ? name : "");
	safe = name && !is_special(folder, name) && !is_special(folder, compiled);
	free(compiled);
	free(folder);
	return safe;
}

/* A rebuild may cut the file short, and reading its mapping would then raise SIGBUS. */
static bool detach_from_file(Elf *elf)
{
	size_t size;
	char *mapped = elf_rawfile(elf, &size), *copy;

	if (!mapped)
		return false;
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return false;
	memcpy(copy, mapped, size);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapped) != MAP_FAILED)
		return true;
	munmap(copy, size);
	return false;
}

Dwarf_Die split_unit_load(Dwarf_Die *unit, const char *path, Elf **last)
{
	struct elf_file file = {.fd = -1};
	Dwarf_Die split;

	if (!is_safe_to_open(unit, path) ||
	    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) || !split.cu)
		return *unit;
	file.elf = dwarf_getelf(dwarf_cu_getdwarf(split.cu));
	if (file.elf != *last && !detach_from_file(file.elf))
		return *unit;
	*last = file.elf;
	elf_file_end_strings(&file, "debug_str.dwo");
	return split;
}
