/*
 * Each kernel's name and parameter layout, asked of the driver once for each ring. All but
 * kernels_forget_all need a thread that has a ring.
 */
#ifndef CULENS_AGENT_KERNELS_H
#define CULENS_AGENT_KERNELS_H

#include "format/record.h"

/* Its parameters are in order, and do not overlap. Valid until this thread defines another. */
const struct record_kernel *kernels_find(uint64_t handle);

/* Of all its parameters; 0 if it has none, or the driver did not say. */
static inline uint32_t kernel_size(const struct record_kernel *kernel)
{
	uint32_t count = record_kernel_params(kernel);

	return count ? kernel->params[count - 1].offset + kernel->params[count - 1].size : 0;
}

/* Publishes the name alone: before a launch, so that it has one even if it never returns. */
void kernels_announce(uint64_t handle);

/*
 * Publishes name and layout, dated `when`. Returns whether kernels_find now knows the handle.
 * Only after the launch: asking for a layout loads the kernel, which is the launch's to do.
 */
bool kernels_define(uint64_t handle, uint64_t when);

/* For when handles may come to mean other kernels. */
void kernels_forget_all(void);

#endif
