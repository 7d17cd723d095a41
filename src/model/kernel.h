/* A kernel: its name as people write it, and what its parameters hold. */
#ifndef CULENS_MODEL_KERNEL_H
#define CULENS_MODEL_KERNEL_H

#include "format/record.h"
#include "params/catalog.h"

struct param {
	uint32_t offset, size;
	enum layout_kind kind; /* Opaque where the symbol does not say, or it is no number. */
};

struct kernel {
	char *symbol;
	char *name; /* Demangled, without the return type and the parameter list. */
	bool has_layout;
	uint64_t handle, fingerprint; /* With a layout. */
	uint32_t param_count;
	struct param params[];
};

/* `definition` may be NULL, where only the symbol is known. */
struct kernel *kernel_create(const char *symbol, size_t length,
			     const struct record_kernel *definition);
void kernel_destroy(void *kernel);

#endif
