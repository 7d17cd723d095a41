/* The names of functions, each worked out once. */
#ifndef CULENS_SYMBOLS_NAMES_H
#define CULENS_SYMBOLS_NAMES_H

#include "symbols/scopes.h"

/* A zeroed struct is empty. The strings that are passed in must last as long as it does. */
struct names {
	struct map known;
};

const char *names_of_symbol(struct names *names, const char *symbol);

/* `symbol` is what the symbol table has for the same code. It and the result may be NULL. */
const char *names_of_entry(struct names *names, struct scopes *scopes, Dwarf_Die *die,
			   const char *symbol);
void names_free(struct names *names);

#endif
