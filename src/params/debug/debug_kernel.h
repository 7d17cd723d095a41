/* A kernel's signature from one function in DWARF, and how that is laid over a compiled one. */
#ifndef CULENS_PARAMS_DEBUG_KERNEL_H
#define CULENS_PARAMS_DEBUG_KERNEL_H

#include "params/debug/debug_layout.h"
#include "params/debug/declaration.h"
#include "params/debug/stubs.h"

/* The caller sets up `layouts`, and zeroes the rest. */
struct debug_kernels {
	struct debug_layouts layouts;
	struct source_files sources;
	struct map described; /* By the address of a function's entry. */
	struct map paths;     /* From those of the DWARF file to their copies in the arena. */
	entry_list parameters;
};

struct debug_kernel {
	struct signature signature; /* Has the place, the parameters without offsets, a caveat. */
	const char *unsized;	    /* The type of a parameter that is only declared; or NULL. */
	bool has_failed;
};

/* NULL after a failure, which `layouts` explains. */
const struct debug_kernel *debug_kernel_of(struct debug_kernels *kernels, struct stub *stub);

/* Likewise a FORM_TYPE signature, which is complete but for its origin. */
const struct debug_kernel *debug_kernel_of_type(struct debug_kernels *kernels, Dwarf_Die *type);
void debug_kernels_free(struct debug_kernels *kernels);

/* Whether it has as many parameters as the compiled kernel, each of the same size. */
bool debug_kernel_fits(const struct signature *ours, const struct signature *kernel);

/* The compiled kernel keeps its offsets and sizes. */
void debug_kernel_apply(const struct signature *described, struct signature *kernel,
			struct arena *arena);

/* Whether it has none, or only some. */
bool debug_kernel_lacks_types(const struct signature *kernel);

/* That of a kernel whose lambda has the fields f1, f2 and so on. */
extern const char debug_captures_caveat[];

/* A sentence that names the flags which would have described the type. */
const char *debug_undefined_caveat(struct arena *arena, const char *type);

/* Gives a parameter, in place, what it has on the device. Another size makes it opaque. */
void debug_kernel_resize(struct signature *kernel, uint32_t index, uint64_t size, uint32_t align,
			 struct arena *arena);

#endif
