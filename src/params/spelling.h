/* What people call a kernel and its parameters, where there is only a symbol. */
#ifndef CULENS_PARAMS_SPELLING_H
#define CULENS_PARAMS_SPELLING_H

#include "base/map.h"
#include "base/text.h"
#include "params/catalog.h"

/* Zeroed, it is empty. It demangles each symbol once. */
struct speller {
	struct arena arena;
	struct map by_symbol;
	LIST(struct layout_field) params;
	LIST(struct layout_type) types;
};

struct spelling {
	const char *name; /* "scale<float>(View<float>, int)" */
	const char *bare; /* "scale<float>" */
	uint64_t identity;
	char tag[8]; /* "#3fa9c1", which stands for all that a shortened name leaves out. */
	LIST(const char *) types; /* Of its parameters, if the symbol tells. */
};

/* The same for every signature of one kernel. It demangles nothing. */
uint64_t kernel_identity(const struct signature *kernel);

/* It lasts as long as the speller. */
const struct spelling *speller_name(struct speller *speller, const struct signature *kernel);

/*
 * The kernel with a name and, if it is not typed, with its symbol's types where they line up with
 * its parameters. Those last until the next call.
 */
struct signature speller_complete(struct speller *speller, const struct signature *kernel);

void speller_free(struct speller *speller);

/* "_M_elems" or "__x": a name that belongs to the compiler or its library. It may be NULL. */
bool name_is_reserved(const char *name);

/* "(kernel state)": a remark that stands in for a name. It may be NULL. */
static inline bool name_is_remark(const char *name)
{
	return name && name[0] == '(';
}

/* Adds a field's name, which is any bytes; or "arg2", "(base)" or "(unnamed)". */
void spell_field(struct text *out, const struct signature *kernel,
		 const struct layout_field *field);

#endif
