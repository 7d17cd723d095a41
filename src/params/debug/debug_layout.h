/* Turns DWARF's types into layouts, each once. */
#ifndef CULENS_PARAMS_DEBUG_LAYOUT_H
#define CULENS_PARAMS_DEBUG_LAYOUT_H

#include "params/layout.h"
#include "symbols/dwarf_file.h"
#include "symbols/scopes.h"

/* The caller sets the first three, and zeroes the rest. */
struct debug_layouts {
	struct dwarf_file *file;
	struct arena *arena; /* Gets the types. */
	bool on_device;	     /* nvcc tells no alignments there. */

	struct scopes scopes;
	struct map known;	/* By the address of an entry. */
	struct map definitions; /* By scope and name. Filled when a declaration is first met. */
	bool has_definitions, went_too_deep;
	unsigned depth;
	struct arena scratch;
	struct error why; /* The last failure was this. */
};

struct debug_layout {
	const struct layout_type *type;
	const char *undefined; /* A type in it that is only declared; or NULL. */
	bool is_unsized;       /* It is that type, or an array of it. Its size is given as 0. */
	bool has_unnamed_captures;
};

/* NULL after a failure. */
const struct debug_layout *debug_layout_of(struct debug_layouts *layouts, Dwarf_Die *type);

/* A type of which only the name, which may be NULL, and the size are known. */
const struct layout_type *debug_layout_opaque(struct arena *arena, const char *name, uint64_t size);
void debug_layouts_free(struct debug_layouts *layouts);

static inline struct layout_type *layout_copy(struct arena *arena, const struct layout_type *type)
{
	return memcpy(arena_take(arena, 1, sizeof(*type)), type, sizeof(*type));
}

#endif
