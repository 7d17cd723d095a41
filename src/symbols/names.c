#include "symbols/names.h"

#include <stdlib.h>

#include "base/prefix.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/entry.h"

/* References in a damaged file may go round in circles. */
#define MOST_QUALIFIERS 32

enum {
	OF_SYMBOL,
	OF_ENTRY,
	OF_JULIA,
};

const char *names_of_symbol(struct names *names, const char *symbol)
{
	char *name = map_get(&names->known, (uintptr_t)symbol, OF_SYMBOL);

	if (!name) {
		name = demangle_function(symbol);
		map_put(&names->known, (uintptr_t)symbol, OF_SYMBOL, name);
	}
	return name;
}

static const char *mangled_name(Dwarf_Die *die)
{
	const char *name = entry_linkage_name(die);

	return name && demangle_applies(name) ? name : NULL;
}

/* gcc gives no mangled name to what is local to a unit, and no name to the type of a lambda. */
static void qualify(struct text *out, struct names *names, struct scopes *scopes, Dwarf_Die *die,
		    const char *unnamed, int depth)
{
	const char *name = entry_string(die, DW_AT_name), *mangled = mangled_name(die);
	bool call = name && starts_with(name, "operator()");
	Dwarf_Die declaration = entry_declaration(*die), *outer;

	if (mangled) {
		text_add(out, names_of_symbol(names, mangled));
		return;
	}
	outer = scopes_around(scopes, &declaration);
	if (outer && depth < MOST_QUALIFIERS) {
		qualify(out, names, scopes, outer, call ? "{lambda}" : "{unnamed}", depth + 1);
		text_add(out, "::");
	}
	if (!name)
		name = dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : unnamed;
	text_add(out, name);
}

static bool is_julia(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Julia;
}

/* The name of an inlined function ends in a semicolon. */
static const char *name_in_julia(struct names *names, const char *plain)
{
	char *name = map_get(&names->known, (uintptr_t)plain, OF_JULIA);

	if (!name) {
		name = memory_string(plain, strcspn(plain, ";"));
		map_put(&names->known, (uintptr_t)plain, OF_JULIA, name);
	}
	return name;
}

const char *names_of_entry(struct names *names, struct scopes *scopes, Dwarf_Die *die,
			   const char *symbol)
{
	const char *mangled = mangled_name(die), *plain = entry_string(die, DW_AT_name), *name;
	struct text qualified = {0};
	Dwarf_Die declaration;

	if (mangled)
		return names_of_symbol(names, mangled);
	if (plain && is_julia(die))
		return name_in_julia(names, plain);
	/* The symbol may be the fuller name, or the public alias of an internal one. */
	if (symbol && (!plain || *plain == '_' || demangle_applies(symbol)))
		return names_of_symbol(names, symbol);
	if (!plain)
		return NULL;
	declaration = entry_declaration(*die);
	name = map_get(&names->known, (uintptr_t)declaration.addr, OF_ENTRY);
	if (name)
		return name;
	qualify(&qualified, names, scopes, die, "", 0);
	map_put(&names->known, (uintptr_t)declaration.addr, OF_ENTRY, text_string(&qualified));
	return qualified.bytes;
}

void names_free(struct names *names)
{
	map_free(&names->known, free);
}
