/* What the rules on faults and pointers say of a kernel. */
#ifndef CULENS_CHECKS_KERNELS_H
#define CULENS_CHECKS_KERNELS_H

#include "checks/finding.h"

/*
 * Whether its name is that of a framework's or of NVIDIA's. These take null for what is optional,
 * and pass structs with unset bytes. The kernel may be NULL, here and below.
 */
bool kernel_is_stock(const struct kernel *kernel);

/* Whether its name is that of one which asserts that the indices in its input are in range. */
bool kernel_checks_indices(const struct kernel *kernel);

/*
 * Takes an INCIDENT_STALE_POINTER. Whether a fault followed; and for a library's kernel, whether
 * none of its launches with that pointer had got by before, as those do that never read it.
 */
bool stale_pointer_faulted(const struct incident *incident);

/* "parameter 2", "byte 8 of parameter 1", or with debug information "parameter 1 (layer.bias)". */
void describe_parameter(struct text *out, const struct finding *finding,
			const struct kernel *kernel, uint32_t offset);

#endif
