/* Kernels with their parameters: what every reader in this folder adds to. */
#ifndef CULENS_PARAMS_CATALOG_H
#define CULENS_PARAMS_CATALOG_H

#include "base/memory.h"
#include "params/layout.h"

/* What a kernel was built for. Zeroed, nothing is known. */
struct target {
	uint16_t sm;	      /* 90 */
	char variant;	      /* 'a', 'f' or 0. */
	uint16_t ptx_version; /* 81 for 8.1; or 0. */
	uint16_t toolkit;     /* 124 for CUDA 12.4; or 0. */
};

/* What told of a kernel, and so which compilers have already let it pass. */
enum kernel_form {
	FORM_CUBIN,  /* All. */
	FORM_PTX,    /* ptxas has yet to see it. */
	FORM_SOURCE, /* None: it is CUDA C++, known from debug information alone. */
	FORM_LAYOUT, /* It was described in JSON. */
	FORM_TYPE,   /* No kernel but a type, which is its one parameter. */
	KERNEL_FORMS,
};

/* As in JSON: "cubin". */
const char *kernel_form_name(enum kernel_form form);

struct signature {
	const char *symbol; /* Or NULL. */
	const char *name;   /* NULL where it is to be demangled from the symbol. */
	const char *origin; /* The file that it was read from, as "lib.a(member.o)"; or NULL. */
	const char *file;   /* Where it is declared; or NULL. */
	uint32_t line;
	enum kernel_form form;
	struct target target;
	uint32_t stated_limit; /* By a layout or a compiler; or 0. */
	uint32_t budget;       /* The user's own limit, which counts if it is lower; or 0. */
	uint64_t size;	       /* The end of the last parameter. */
	uint32_t param_count;
	const struct layout_field *params; /* In order. */
	bool is_typed;			   /* Else its parameters are opaque, or plain numbers. */
	const char *caveat; /* A sentence on what may mislead in its types; or NULL. */
};

/* A zeroed struct is empty. Everything that the signatures point to is in the arena. */
struct catalog {
	struct arena arena;
	LIST(struct signature) kernels;
	LIST(const char *) notes; /* Sentences on what was passed over. */
	bool is_of_failure; /* It was read from what the failure hook is given, which may have no
			       kernel. */
};

/* A note that is already there is not added again. */
void catalog_note(struct catalog *catalog, const char *pattern, ...) PRINTF_LIKE(2);

/* Of the kernels from `first` on, keeps only the first type of that name in each, as FORM_TYPE. */
void catalog_keep_type(struct catalog *catalog, size_t first, const char *name);

/* Moves all of `other` to the end of `catalog`. */
void catalog_adopt(struct catalog *catalog, struct catalog *other);
void catalog_free(struct catalog *catalog);

#endif
