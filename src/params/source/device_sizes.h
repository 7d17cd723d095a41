/* The sizes that parameters have on the device, which are not the host's under __CUDA_ARCH__. */
#ifndef CULENS_PARAMS_DEVICE_SIZES_H
#define CULENS_PARAMS_DEVICE_SIZES_H

#include "base/map.h"
#include "params/catalog.h"
#include "params/source/compiler.h"
#include "params/source/workshop.h"

/* Zeroed, it knows no kernel. */
struct device_sizes {
	struct map kernels; /* By symbol: which of the measures are its own. */
	struct measure *measures;
	size_t count;
};

/* `path` is a kept .gpu file. False if it is not as expected. Free the sizes either way. */
bool device_sizes_measure(struct device_sizes *sizes, const char *path,
			  const struct compiler *compiler, struct workshop *workshop);

/*
 * Corrects a FORM_SOURCE kernel, if it was measured. Returns whether the offsets of its stub hold
 * on the device, which they do not after a long double.
 */
bool device_sizes_apply(const struct device_sizes *sizes, struct signature *kernel,
			struct arena *arena);
void device_sizes_free(struct device_sizes *sizes);

#endif
