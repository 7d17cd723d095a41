/* The offsets that nvcc's front end gave to parameters. DWARF does not always show packing. */
#ifndef CULENS_PARAMS_STUB_OFFSETS_H
#define CULENS_PARAMS_STUB_OFFSETS_H

#include "params/catalog.h"

/* Corrects the FORM_SOURCE kernels from `first` on. `path` is the kept .stub.c file. */
void stub_offsets_apply(const char *path, struct catalog *catalog, size_t first);

#endif
