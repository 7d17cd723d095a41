/* The names of lambdas' captures, from the C into which nvcc's front end turns device code. */
#ifndef CULENS_PARAMS_CAPTURES_H
#define CULENS_PARAMS_CAPTURES_H

#include "params/catalog.h"

/*
 * For the kernels from `first` on, whose types must be theirs alone, as they are changed in place.
 * `path` is the kept .gpu file. Where it is not as expected, captures keep their numbers.
 */
void captures_name(const char *path, struct catalog *catalog, size_t first);

#endif
