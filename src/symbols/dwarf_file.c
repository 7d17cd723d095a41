#include "symbols/dwarf_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/prefix.h"
#include "symbols/debug_file.h"
#include "symbols/path.h"
#include "symbols/relocate.h"
#include "symbols/split_unit.h"

static Dwarf *read_dwarf(struct elf_file *file)
{
	/* libdw reads every section that it knows, and would follow the link with less care. */
	static const char *const unwanted[] = {
		"debug_loc",   "debug_loclists", "debug_macro",	  "debug_macinfo",
		"debug_frame", "debug_pubnames", "debug_aranges", "gnu_debugaltlink",
	};
	Dwarf *dwarf;

	if (file->is_bloated)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
		elf_file_hide(file, unwanted[i]);
	relocate_dwarf(file);
	dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	/* Only now are they decompressed. */
	elf_file_end_strings(file, "debug_str");
	elf_file_end_strings(file, "debug_line_str");
	return dwarf;
}

bool dwarf_file_open(struct dwarf_file *dwarf, struct elf_file *file)
{
	*dwarf = (struct dwarf_file){.path = file->path,
				     .shared_file = debug_file_find_shared(file)};
	dwarf->dwarf = read_dwarf(file);
	if (dwarf->dwarf && dwarf->shared_file) {
		dwarf->shared = read_dwarf(dwarf->shared_file);
		if (elf_file_finish(dwarf->shared_file))
			dwarf_setalt(dwarf->dwarf, dwarf->shared);
	}
	return dwarf->dwarf;
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	map_free(&dwarf->sources, free);
	dwarf_end(dwarf->dwarf);
	dwarf_end(dwarf->shared);
	elf_file_close(dwarf->shared_file);
}

Dwarf_Die dwarf_file_entries(struct dwarf_file *dwarf, Dwarf_Die *unit)
{
	return split_unit_load(unit, dwarf->path, &dwarf->last_split);
}

static bool walk_units(struct dwarf_file *dwarf, Dwarf *units, entry_visitor *visit, void *context)
{
	bool sound = true;
	Dwarf_CU *cu = NULL;
	Dwarf_Die root;
	int rc;

	while (!(rc = dwarf_get_units(units, cu, &cu, NULL, NULL, &root, NULL))) {
		if (root.cu)
			root = dwarf_file_entries(dwarf, &root);
		sound &= root.cu && entry_walk(&root, visit, context);
	}
	return sound && rc > 0;
}

bool dwarf_file_walk(struct dwarf_file *dwarf, entry_visitor *visit, void *context)
{
	/* It may have strings alone. */
	if (dwarf->shared)
		walk_units(dwarf, dwarf->shared, visit, context);
	return walk_units(dwarf, dwarf->dwarf, visit, context);
}

const char *dwarf_file_source(struct dwarf_file *dwarf, Dwarf_Die *unit, const char *name)
{
	char *path = map_get(&dwarf->sources, (uintptr_t)name, 0), *real;
	const char *folder;

	if (path || !name)
		return path;
	folder = entry_string(unit, DW_AT_comp_dir);
	/* libdw has already put the folder before some names, which shows only if it is relative.
	 */
	if (folder && starts_with(name, folder) && name[strlen(folder)] == '/')
		folder = NULL;
	path = path_join(folder, name);
	/* Only the file system knows where ".." leads after a symbolic link. */
	real = *path == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;
	if (real) {
		free(path);
		path = real;
	}
	map_put(&dwarf->sources, (uintptr_t)name, 0, path);
	return path;
}

const char *dwarf_file_numbered_source(struct dwarf_file *dwarf, Dwarf_Die *unit,
				       Dwarf_Attribute *number)
{
	Dwarf_Files *files;
	Dwarf_Word index;

	if (dwarf_formudata(number, &index) || dwarf_getsrcfiles(unit, &files, NULL))
		return NULL;
	return dwarf_file_source(dwarf, unit, dwarf_filesrc(files, index, NULL, NULL));
}
