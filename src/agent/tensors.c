/*
 * PyTorch's caching allocator tells its profiler of each storage, whether or not that is on. It
 * does so under its lock, and across two libraries, so a preload can listen in.
 */
#include "agent/tensors.h"

#include "agent/bindings.h"
#include "agent/blocks.h"
#include "agent/objects.h"
#include "agent/stacks.h"

/* c10::reportMemoryUsageToProfiler(void *, long, size_t, size_t, c10::Device) */
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define DEVICE_TYPE_CUDA 1

struct c10_device {
	int8_t type, index;
};

/* The size is negative for a release. */
typedef void usage_function(void *address, int64_t size, size_t allocated, size_t reserved,
			    struct c10_device device);

usage_function report_usage __asm__(REPORT_USAGE) __attribute__((visibility("default")));

void tensors_forget_library(void)
{
	image.report_usage = NULL;
}

static ALWAYS_INLINE void record(void *address, int64_t size, int device,
				 const struct cpu_link *caller)
{
	struct record_block block = {(uintptr_t)address, size > 0 ? size : -size, 0};
	enum record_kind kind = size > 0 ? RECORD_ACQUIRE : RECORD_RELEASE;
	/* The allocator has held its lock for too long to need a fence. */
	uint64_t when = image_now(false);

	if (kind == RECORD_ACQUIRE)
		block.stack = stacks_take_quickly(caller);
	blocks_publish(kind, BLOCK_TENSOR, device, block, when);
}

static NEVER_INLINE void record_without_ring(void *address, int64_t size, int device,
					     const struct cpu_link *caller)
{
	if (thread_attach()) {
		record(address, size, device, caller);
		thread_detach_if_exiting();
	} else {
		thread_count_drop();
	}
}

HOT void report_usage(void *address, int64_t size, size_t allocated, size_t reserved,
		      struct c10_device device)
{
	usage_function *next = (usage_function *)relaxed_load(&image.report_usage);

	if (likely(device.type == DEVICE_TYPE_CUDA && size && !image.times_only)) {
		if (thread_can_record())
			record(address, size, device.index, CPU_LINK());
		else
			record_without_ring(address, size, device.index, CPU_LINK());
	}
	if (unlikely(!next)) {
		bindings_in_use = true;
		next = (usage_function *)objects_next_symbol(REPORT_USAGE);
		image.report_usage = (void *)next;
	}
	if (likely(next))
		next(address, size, allocated, reserved, device);
}
