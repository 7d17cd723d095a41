#include "symbols/debug_info.h"

#include <stdlib.h>

#include "symbols/dwarf_file.h"

struct code_unit {
	Dwarf_Die root;	   /* Has the line table. */
	Dwarf_Die entries; /* Has the functions. Zeroed until it is needed. */
};

struct debug_info {
	struct dwarf_file file;
	LIST(struct code_unit) units;
	span_list unit_code; /* From the units themselves, as clang writes no .debug_aranges. */
	struct scopes scopes;
};

struct debug_info *debug_info_open(struct elf_file *file)
{
	struct debug_info *info = memory_zeroed(1, sizeof(*info));
	Dwarf_Die root;

	if (!dwarf_file_open(&info->file, file)) {
		debug_info_close(info);
		return NULL;
	}
	for (Dwarf_CU *cu = NULL;
	     !dwarf_get_units(info->file.dwarf, cu, &cu, NULL, NULL, &root, NULL);)
		if (root.cu && scopes_add_code(&info->unit_code, &root, info->units.count, 0))
			*list_push(&info->units) = (struct code_unit){.root = root};
	spans_sort(&info->unit_code);
	return info;
}

static struct source_place line_at(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	dwarf_lineno(row, &line);
	return (struct source_place){
		.file = dwarf_file_source(&info->file, unit, dwarf_linesrc(row, NULL, NULL)),
		.line = line};
}

static struct source_place call_site(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;

	return (struct source_place){
		.file = dwarf_file_numbered_source(
			&info->file, unit, dwarf_attr(inlined, DW_AT_call_file, &attribute)),
		.line = entry_number(inlined, DW_AT_call_line, 0)};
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
		unit->entries = dwarf_file_entries(&info->file, &unit->root);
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
	scopes_free(&info->scopes);
	free(info->unit_code.items);
	free(info->units.items);
	dwarf_file_close(&info->file);
	free(info);
}
