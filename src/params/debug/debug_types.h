/*
 * Names and types for kernels' parameters, from DWARF. Where there is none, nothing changes, and
 * quickly. A failure leaves the kernels that it concerns as they were, and the rest are typed.
 */
#ifndef CULENS_PARAMS_DEBUG_TYPES_H
#define CULENS_PARAMS_DEBUG_TYPES_H

#include "params/catalog.h"

/* An ELF file, on the host or for the device. Its bytes are never written to. */
struct elf_image {
	const char *origin; /* For messages and signatures. */
	const char *path;   /* If it is a whole file, whose debug files may then be looked for. */
	const void *bytes;  /* May be NULL if there is a path, which is then read instead. */
	size_t size;
};

/* The kernels from `first` on came from this cubin. Threads may call it at once. */
int debug_types_of_cubin(const struct elf_image *cubin, struct catalog *catalog, size_t first,
			 struct error *err);

/* What a host file's device code amounts to, besides its kernels. */
struct device_code {
	const struct target *targets; /* Each once; with the PTX version, where it has any PTX. */
	size_t target_count;
	bool is_unread; /* It has no kernel that could be read, or they were not all looked at. */
};

/*
 * The kernels from `first` on came from this file; those not yet typed get their host stubs'
 * types. If the code is unread, each stub that is left adds a FORM_SOURCE kernel for each target,
 * or one without a target.
 */
int debug_types_of_host(const struct elf_image *host, const struct device_code *code,
			struct catalog *catalog, size_t first, struct error *err);

/* Adds each distinct type of that name, or that a typedef of that name means, as FORM_TYPE. */
int debug_types_named(const struct elf_image *image, const char *name, struct catalog *catalog,
		      struct error *err);

/* Equal for two of those that are one type, also from different files. */
uint64_t debug_types_hash(const struct signature *named);

#endif
