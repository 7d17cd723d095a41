#include "agent/sample.h"

#include <errno.h>

#include "agent/relaxed.h"
#include "agent/thread.h"

#define SHORTEST_GAP (20 * MILLISECOND)
#define LONGEST_GAP SECOND
/* Between those two, sampling takes no more than this fraction of the time. */
#define SHARE_OF_TIME 500
#define LONGEST_REST (10 * SECOND)

/* From cuda.h. */
#define POOL_RESERVED_CURRENT 5
#define POOL_RESERVED_HIGH 6

static void ask_pool(int device, struct record_sample *sample)
{
	void *pool;

	/* Asking for the pool would make it. */
	if (!bindings[API_cuMemAllocAsync].path && !bindings[API_cuMemAllocAsync_ptsz].path)
		return;
	if (call_own(API_cuDeviceGetMemPool, (uintptr_t)&pool, device, 0, 0))
		return;
	call_own(API_cuMemPoolGetAttribute, (uintptr_t)pool, POOL_RESERVED_CURRENT,
		 (uintptr_t)&sample->part, 0);
	call_own(API_cuMemPoolGetAttribute, (uintptr_t)pool, POOL_RESERVED_HIGH,
		 (uintptr_t)&sample->part_peak, 0);
}

bool sample_ask(int *device, struct record_sample *sample)
{
	size_t total = 0;

	*sample = (struct record_sample){0};
	if (call_own(API_cuCtxGetDevice, (uintptr_t)device, 0, 0, 0) ||
	    call_own(API_cuMemGetInfo_v2, (uintptr_t)&sample->available, (uintptr_t)&total, 0, 0))
		return false;
	sample->used = total - sample->available;
	ask_pool(*device, sample);
	return true;
}

static void ask_and_publish(int64_t now)
{
	struct record_sample sample;
	int device = 0;

	if (!sample_ask(&device, &sample))
		return;
	if (atomic_exchange(&image.sampling.used, sample.used) != sample.used)
		image.sampling.changed_ns = now;
	if (thread_can_record())
		thread_publish_text(&(struct record){.kind = RECORD_SAMPLE, .result = device},
				    image_now(false), &sample, sizeof(sample), NULL, 0);
}

/*
 * A device that has stayed the same is left alone for as long again. Else a program that works in
 * short bursts, as a server does, would pay for a sample in each one.
 */
static bool is_resting(int64_t now)
{
	int64_t last = image.sampling.last_ns;

	return now - last < LEAST(last - image.sampling.changed_ns, LONGEST_REST);
}

void sample_device(bool changed)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC), due = image.sampling.due_ns, gap;
	int error = errno, mode;

	if (changed)
		relaxed_store(&image.sampling.changed_ns, start);
	if (start < due || is_resting(start) ||
	    !atomic_compare_exchange_strong(&image.sampling.due_ns, &due, start + LONGEST_GAP))
		return;
	image.sampling.last_ns = start;
	mode = relaxed_begin();
	ask_and_publish(start);
	relaxed_end(mode);
	gap = MOST((clock_ns(CLOCK_MONOTONIC) - start) * SHARE_OF_TIME, SHORTEST_GAP);
	image.sampling.due_ns = start + LEAST(gap, LONGEST_GAP);
	errno = error;
}
