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

	return likely(count) ? kernel->params[count - 1].offset + kernel->params[count - 1].size
			     : 0;
}

#define KERNEL_COPY_SLACK 8

/* Lays the parameters out as the kernel gets them, with zeros between them and in the slack. */
static ALWAYS_INLINE void kernel_copy_params(uint8_t *to, const struct record_kernel *kernel,
					     const void *const *values)
{
	size_t filled = 0;

	for (uint32_t i = 0, count = record_kernel_params(kernel); i < count; i++) {
		struct kernel_param param = kernel->params[i];
		const uint8_t *from = values[i];

		if (unlikely(param.offset > filled))
			memset(to + filled, 0, param.offset - filled);
		/* Two halves, which may be the same one: no branch tells an int from a pointer. */
		if (likely(param.size >= 4 && param.size <= 8)) {
			memcpy(to + param.offset, from, 4);
			memcpy(to + param.offset + param.size - 4, from + param.size - 4, 4);
		} else {
			memcpy(to + param.offset, from, param.size);
		}
		/* Clears the usual gap before the next one, without a call. */
		memset(to + param.offset + param.size, 0, KERNEL_COPY_SLACK);
		filled = param.offset + param.size + KERNEL_COPY_SLACK;
	}
}

/* Publishes the name alone: before a launch, so that it has one even if it never returns. */
void kernels_announce(uint64_t handle);

/*
 * Publishes name and layout, dated `when`. Returns whether kernels_find now knows the handle.
 * Only after the launch: asking for a layout loads the kernel, which is the launch's to do.
 */
bool kernels_define(uint64_t handle, uint64_t when);

/* The symbol of a kernel that has just been launched, or NULL. The driver owns it. */
const char *kernels_ask_name(uint64_t handle);

/* For when handles may come to mean other kernels. */
void kernels_forget_all(void);

#endif
