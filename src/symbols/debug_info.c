#include "symbols/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/prefix.h"
#include "symbols/debug_file.h"
#include "symbols/path.h"
#include "symbols/split_unit.h"

struct code_unit {
	Dwarf_Die root;	   /* Has the line table. */
	Dwarf_Die entries; /* Has the functions. Zeroed until it is needed. */
};

struct debug_info {
	const char *path;
	Dwarf *dwarf, *shared;
	struct elf_file *shared_file;
	Elf *last_split;
	LIST(struct code_unit) units;
	span_list unit_code; /* From the units themselves, as clang writes no .debug_aranges. */
	struct scopes scopes;
	struct map sources; /* From libdw's name of a source file to ours. */
};

static Dwarf *read_dwarf(struct elf_file *file)
{
	/* libdw reads every section that it knows, and would follow the link with less care. */
	static const char *const unwanted[] = {
		"debug_loc",   "debug_loclists", "debug_macro",	  "debug_macinfo",
		"debug_frame", "debug_pubnames", "debug_aranges", "gnu_debugaltlink",
	};
	Dwarf *dwarf;

	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
		elf_file_hide(file, unwanted[i]);
	dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	/* Only now are they decompressed. */
	elf_file_end_strings(file, "debug_str");
	elf_file_end_strings(file, "debug_line_str");
	return dwarf;
}

struct debug_info *debug_info_open(struct elf_file *file)
{
	struct debug_info *info = memory_zeroed(1, sizeof(*info));
	Dwarf_Die root;

	info->path = file->path;
	info->shared_file = debug_file_find_shared(file);
	info->dwarf = read_dwarf(file);
	if (!info->dwarf) {
		debug_info_close(info);
		return NULL;
	}
	if (info->shared_file) {
		info->shared = read_dwarf(info->shared_file);
		if (elf_file_finish(info->shared_file))
			dwarf_setalt(info->dwarf, info->shared);
	}
	for (Dwarf_CU *cu = NULL; !dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &root, NULL);)
		if (root.cu && scopes_add_code(&info->unit_code, &root, info->units.count, 0))
			*list_push(&info->units) = (struct code_unit){.root = root};
	spans_sort(&info->unit_code);
	return info;
}

static const char *source_path(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
	char *path = map_get(&info->sources, (uintptr_t)name, 0), *real;
	Dwarf_Attribute attribute;
	const char *folder;

	if (path || !name)
		return path;
	folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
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
	map_put(&info->sources, (uintptr_t)name, 0, path);
	return path;
}

static struct source_place line_at(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	dwarf_lineno(row, &line);
	return (struct source_place){
		.file = source_path(info, unit, dwarf_linesrc(row, NULL, NULL)), .line = line};
}

static struct source_place call_site(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	const char *name = NULL;
	Dwarf_Files *files;

	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		name = dwarf_filesrc(files, file, NULL, NULL);
	dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
	return (struct source_place){.file = source_path(info, unit, name), .line = line};
}

size_t debug_info_resolve(struct debug_info *info, struct names *names, uint64_t address,
			  const char *symbol, struct source_place places[BINARY_MAX_INLINED])
{
	const struct span *span = spans_find(&info->unit_code, address);
	struct source_place place = {0};
	struct code_unit *unit;
	Dwarf_Die *function;
	size_t count = 0;

	if (!span)
		return 0;
	unit = &info->units.items[span->value];
	if (!unit->entries.cu)
		unit->entries = split_unit_load(&unit->root, info->path, &info->last_split);
	/* libdw mixes the lines of discarded code with those of the code that is really there. */
	if (address >= scopes_discarded_end(&info->scopes, &unit->entries))
		place = line_at(info, &unit->root, address);
	function = scopes_at(&info->scopes, &unit->entries, address);
	while (function && dwarf_tag(function) == DW_TAG_inlined_subroutine) {
		place.function = names_of_entry(names, &info->scopes, function, NULL);
		/* The last place is kept for the function that has the code. */
		if (count < BINARY_MAX_INLINED - 1)
			places[count++] = place;
		place = call_site(info, &unit->root, function);
		function = scopes_around(&info->scopes, function);
	}
	if (function)
		place.function = names_of_entry(names, &info->scopes, function, symbol);
	else if (symbol)
		place.function = names_of_symbol(names, symbol);
	if (place.function || place.file)
		places[count++] = place;
	return count;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	map_free(&info->sources, free);
	scopes_free(&info->scopes);
	free(info->unit_code.items);
	free(info->units.items);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	elf_file_close(info->shared_file);
	free(info);
}
