#include "symbols/entry.h"

#include "base/hash.h"

/* References in a damaged file may go round in circles. */
#define MOST_REFERENCES 8
#define DEEPEST_ENTRY 256

const char *entry_string(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

const char *entry_linkage_name(Dwarf_Die *die)
{
	const char *name = entry_string(die, DW_AT_linkage_name);

	return name ? name : entry_string(die, DW_AT_MIPS_linkage_name);
}

uint64_t entry_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, attribute, &value), &number) ? otherwise : number;
}

bool entry_flag(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;
	bool flag;

	return !dwarf_formflag(dwarf_attr(die, attribute, &value), &flag) && flag;
}

bool entry_follow(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *to)
{
	Dwarf_Attribute link;
	Dwarf_Die found;

	if (!dwarf_formref_die(dwarf_attr(die, attribute, &link), &found))
		return false;
	*to = found;
	return true;
}

bool entry_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute link;
	Dwarf_Die found;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &link), &found))
		return false;
	entry_follow(&found, DW_AT_signature, &found);
	*type = found;
	return true;
}

Dwarf_Die entry_declaration(Dwarf_Die die)
{
	for (int i = 0; i < MOST_REFERENCES; i++)
		if (!entry_follow(&die, DW_AT_abstract_origin, &die) &&
		    !entry_follow(&die, DW_AT_specification, &die))
			break;
	return die;
}

bool entry_next(Dwarf_Die *die)
{
	uintptr_t before = (uintptr_t)die->addr;

	return !dwarf_siblingof(die, die) && (uintptr_t)die->addr > before;
}

uint64_t entry_scope(uint64_t outer, const char *name, size_t length)
{
	return length ? hash_bytes(outer, name, length) : outer;
}

struct walk {
	entry_visitor *visit;
	void *context;
	uintptr_t last_seen;
	bool damaged;
};

static void walk_children(struct walk *walk, Dwarf_Die *parent, uint64_t scope, unsigned depth)
{
	Dwarf_Die die;
	int rc = depth > DEEPEST_ENTRY ? 1 : dwarf_child(parent, &die);

	for (; !rc && (uintptr_t)die.addr > walk->last_seen; rc = dwarf_siblingof(&die, &die)) {
		const char *name;

		walk->last_seen = (uintptr_t)die.addr;
		if (!walk->visit(walk->context, &die, scope))
			continue;
		name = entry_string(&die, DW_AT_name);
		walk_children(walk, &die, entry_scope(scope, name, name ? strlen(name) : 0),
			      depth + 1);
	}
	walk->damaged |= rc <= 0;
}

bool entry_walk(Dwarf_Die *unit, entry_visitor *visit, void *context)
{
	struct walk walk = {.visit = visit, .context = context};

	walk_children(&walk, unit, 0, 0);
	return !walk.damaged;
}
