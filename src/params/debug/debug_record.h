/* The fields of a struct, class or union: the part of debug_layout that reads members. */
#ifndef CULENS_PARAMS_DEBUG_RECORD_H
#define CULENS_PARAMS_DEBUG_RECORD_H

#include "params/debug/debug_layout.h"
#include "params/debug/heritage.h"

struct converted {
	struct debug_layout layout; /* Has no type while it is being made, or after a failure. */
	const char *failure;
	const struct heritage *heritage; /* Of a record, or an array of them. */
};

/* As debug_layout_of, for the type of a member or an array. `owner` is for the message. */
const struct converted *debug_layout_part(struct debug_layouts *layouts, Dwarf_Die *die,
					  const char *owner);

/* Fills in `type`, which has its name and any stated alignment, and the rest of `record`. */
int debug_record_read(struct debug_layouts *layouts, Dwarf_Die *die, struct layout_type *type,
		      struct converted *record);

/* 0 unless the entry states one that can be. */
static inline uint32_t debug_stated_align(Dwarf_Die *die)
{
	uint64_t align = entry_number(die, DW_AT_alignment, 0);

	return align <= UINT32_MAX && !(align & (align - 1)) ? align : 0;
}

#endif
