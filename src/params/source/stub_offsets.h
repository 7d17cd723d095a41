/* The offsets that nvcc's front end gave to parameters. DWARF does not always show packing. */
#ifndef CULENS_PARAMS_STUB_OFFSETS_H
#define CULENS_PARAMS_STUB_OFFSETS_H

#include "base/map.h"
#include "base/text.h"
#include "params/catalog.h"

/* Zeroed, it knows no kernel. */
struct stub_offsets {
	struct text text;
	struct map bodies;
};

/* `path` is the kept .stub.c file. */
void stub_offsets_load(struct stub_offsets *offsets, const char *path);

/* Corrects a FORM_SOURCE kernel. The size of its last parameter does not show in them. */
void stub_offsets_apply(const struct stub_offsets *offsets, struct signature *kernel,
			struct arena *arena);
void stub_offsets_free(struct stub_offsets *offsets);

#endif
