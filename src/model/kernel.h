/* A kernel: its name as people write it, and what its parameters hold. */
#ifndef CULENS_MODEL_KERNEL_H
#define CULENS_MODEL_KERNEL_H

#include "format/record.h"

enum param_kind {
	PARAM_UNKNOWN, /* The symbol does not say, or it is a struct. */
	PARAM_POINTER,
	PARAM_SIGNED,
	PARAM_UNSIGNED,
	PARAM_REAL,
	PARAM_BOOL,
};

struct param {
	uint32_t offset, size;
	enum param_kind kind;
};

struct kernel {
	char *symbol;
	char *name; /* Demangled, without the return type and the parameter list. */
	bool has_layout;
	uint32_t param_count;
	struct param params[];
};

/* `definition` may be NULL, where only the symbol is known. */
struct kernel *kernel_create(const char *symbol, size_t length,
			     const struct record_kernel *definition);
void kernel_destroy(void *kernel);

#endif
