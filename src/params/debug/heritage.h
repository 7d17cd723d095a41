/*
 * What a class hands down to those derived from it. DWARF finds virtual bases through the vtable,
 * so their offsets have to be worked out again, by the rules of the Itanium C++ ABI.
 */
#ifndef CULENS_PARAMS_HERITAGE_H
#define CULENS_PARAMS_HERITAGE_H

#include "base/memory.h"
#include "params/layout.h"

typedef LIST(struct layout_field) field_list;

struct virtual_base {
	const struct heritage *base;
	bool is_primary; /* It lies at the start of a class, and shares its vtable pointer. */
};

/* A zeroed struct is that of an empty class. */
struct heritage {
	const struct layout_type *as_base; /* Without its virtual bases. */
	uint64_t end; /* Of that, without tail padding that may be used again. */
	bool has_vptr, is_not_pod;
	LIST(struct virtual_base) virtual_bases; /* Direct or not. The owner frees it. */
};

/* For each direct base, in order. */
void heritage_inherit(struct heritage *heritage, const struct heritage *base, bool is_virtual);

/* Adds the virtual base, if any, that is part of the class even where that is a base itself. */
void heritage_add_primary(struct heritage *heritage, field_list *fields);

/* Adds the others, and returns where they end. */
uint64_t heritage_add_virtual_bases(const struct heritage *heritage, field_list *fields);

#endif
