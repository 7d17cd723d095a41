/* The functions that tell of kernels in DWARF: on the host, the stubs that launch them. */
#ifndef CULENS_PARAMS_STUBS_H
#define CULENS_PARAMS_STUBS_H

#include "base/arena.h"
#include "base/memory.h"
#include "symbols/dwarf_file.h"

/* It is in the name or the linkage name of every stub. */
#define STUB_MARK "__device_stub_"

struct stub {
	/* The kernel's, except for nvcc's lambdas and for static kernels under -rdc. */
	const char *symbol;
	const char *identifier; /* Where the parameters' names may have to come from the source. */
	Dwarf_Die function;	/* Has the types. */
	Dwarf_Die kernel;	/* Has the names, the file and the line; or is zeroed. */
	bool by_reference;	/* It takes classes so, and references as pointers. */
};

/* A zeroed struct is empty. */
struct stubs {
	LIST(struct stub) all; /* In the order of their units. */
	struct arena arena;
};

/* False if it met damage. It has then still found what it could. */
bool stubs_find(struct stubs *stubs, struct dwarf_file *file);
void stubs_free(struct stubs *stubs);

/* Replaces the list's contents with a function's parameters, packs spread out. */
void stub_parameters(Dwarf_Die *function, entry_list *parameters);

/* The type that the kernel takes for one of the stub's parameters. */
bool stub_parameter_type(const struct stub *stub, Dwarf_Die *parameter, Dwarf_Die *type);

#endif
