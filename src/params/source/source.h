/* Kernels from CUDA source, through its compiler, also where they are too large to compile. */
#ifndef CULENS_PARAMS_SOURCE_H
#define CULENS_PARAMS_SOURCE_H

#include "params/binary/read.h"
#include "params/source/workshop.h"

bool params_is_source(const char *path);

/* `flags` are the compiler's and end in NULL; it may be NULL. Else as params_read_file. */
int params_read_source(const char *path, char *const *flags, const struct read_options *options,
		       const struct held_signals *signals, struct catalog *catalog,
		       struct error *err);

#endif
