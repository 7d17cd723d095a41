#include "symbols/scopes.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/macros.h"

#define DEEPEST_ENTRY 256

/* The values of both lists of spans are positions in `dies`. */
struct unit {
	LIST(Dwarf_Die) dies;
	span_list code;
	span_list contents; /* Where in memory the descendants of an entry are. */
	uint64_t discarded_end;
	uintptr_t last_seen, last_scope;
};

bool scopes_add_code(span_list *spans, Dwarf_Die *die, uint32_t value, uint32_t rank)
{
	size_t before = spans->count;
	Dwarf_Addr base, start, end;

	/* Linkers put code that they discarded at 0 or 1, from where it would cover real code. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			spans_add(spans, start, end, value, rank);
	return spans->count > before;
}

static void note_discarded(struct unit *unit, Dwarf_Die *function)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
		if (!start)
			unit->discarded_end = MOST(unit->discarded_end, end);
}

static void index_children(struct unit *unit, Dwarf_Die *parent, uint32_t depth, bool in_code);

static void index_scope(struct unit *unit, Dwarf_Die *die, uint32_t depth, bool may_have_code)
{
	uint32_t position = unit->dies.count;
	bool has_code = may_have_code && scopes_add_code(&unit->code, die, position, depth);
	uintptr_t start = (uintptr_t)die->addr;

	*list_push(&unit->dies) = *die;
	unit->last_scope = start;
	index_children(unit, die, depth + 1, has_code);
	if (unit->last_scope != start)
		spans_add(&unit->contents, start + 1, unit->last_scope + 1, position, depth);
	else if (!has_code)
		unit->dies.count--;
}

static void index_children(struct unit *unit, Dwarf_Die *parent, uint32_t depth, bool in_code)
{
	Dwarf_Die die;

	if (depth > DEEPEST_ENTRY || dwarf_child(parent, &die))
		return;
	do {
		/* Damaged links between siblings must not lead to an entry twice. */
		if ((uintptr_t)die.addr <= unit->last_seen)
			return;
		unit->last_seen = (uintptr_t)die.addr;
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			note_discarded(unit, &die);
			index_scope(unit, &die, depth, true);
			break;
		case DW_TAG_inlined_subroutine:
			index_scope(unit, &die, depth, in_code);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
			index_scope(unit, &die, depth, false);
			break;
		case DW_TAG_typedef:
		case DW_TAG_enumeration_type:
			unit->last_scope = (uintptr_t)die.addr;
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			index_children(unit, &die, depth + 1, in_code);
			break;
		default:
			break;
		}
	} while (!dwarf_siblingof(&die, &die));
}

static struct unit *unit_of(struct scopes *scopes, Dwarf_Die *die)
{
	struct unit *unit = map_get(&scopes->units, (uintptr_t)die->cu, 0);
	Dwarf_Die root;

	if (unit)
		return unit;
	unit = memory_zeroed(1, sizeof(*unit));
	map_put(&scopes->units, (uintptr_t)die->cu, 0, unit);
	if (dwarf_diecu(die, &root, NULL, NULL))
		index_children(unit, &root, 0, false);
	spans_sort(&unit->code);
	spans_sort(&unit->contents);
	return unit;
}

Dwarf_Die *scopes_at(struct scopes *scopes, Dwarf_Die *unit, uint64_t address)
{
	struct unit *indexed = unit_of(scopes, unit);
	const struct span *span = spans_find(&indexed->code, address);

	return span ? &indexed->dies.items[span->value] : NULL;
}

Dwarf_Die *scopes_around(struct scopes *scopes, Dwarf_Die *die)
{
	struct unit *indexed = unit_of(scopes, die);
	const struct span *span = spans_find(&indexed->contents, (uintptr_t)die->addr);

	return span ? &indexed->dies.items[span->value] : NULL;
}

uint64_t scopes_discarded_end(struct scopes *scopes, Dwarf_Die *unit)
{
	return unit_of(scopes, unit)->discarded_end;
}

static void unit_destroy(void *pointer)
{
	struct unit *unit = pointer;

	free(unit->dies.items);
	free(unit->code.items);
	free(unit->contents.items);
	free(unit);
}

void scopes_free(struct scopes *scopes)
{
	map_free(&scopes->units, unit_destroy);
}
