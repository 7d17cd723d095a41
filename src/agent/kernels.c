#include "agent/kernels.h"

#include <errno.h>

#include "agent/call.h"
#include "agent/pages.h"
#include "agent/peek.h"
#include "agent/thread.h"

#define SLOT_BITS 13
#define SLOTS (1 << SLOT_BITS)
#define STORE_WORDS (UINT16_MAX + 1)
#define MAX_PARAM_BYTES (32 * KIB)
/* CUDA_ERROR_INVALID_VALUE: how the driver says that there is no such parameter. */
#define PAST_THE_LAST 1

/*
 * Compact, since the program has evicted most of it by the next launch. When it is full, it
 * starts again.
 */
struct kernel_cache {
	uint32_t unloads_seen;
	uint32_t count, used;
	uint32_t last_way;
	uint16_t slots[SLOTS]; /* Where in the store a kernel is; 0 is a free slot. */
	uint64_t store[STORE_WORDS];
};

/* A launch takes either kind of handle, and only asking tells which one it is. */
static const struct way {
	enum api_row get_name, get_param;
} ways[] = {
	{API_cuKernelGetName, API_cuKernelGetParamInfo},
	{API_cuFuncGetName, API_cuFuncGetParamInfo},
};

void kernels_forget_all(void)
{
	image.unloads++;
}

/* A definition starts with its handle. */
static ALWAYS_INLINE uint16_t *probe(struct kernel_cache *cache, uint64_t handle)
{
	uint32_t at = handle * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);

	while (likely(cache->slots[at]) && unlikely(cache->store[cache->slots[at]] != handle))
		at = (at + 1) % SLOTS;
	return &cache->slots[at];
}

HOT const struct record_kernel *kernels_find(uint64_t handle)
{
	struct kernel_cache *cache = self.lane->kernels;
	uint16_t at;

	if (unlikely(!cache) || unlikely(cache->unloads_seen != relaxed_load(&image.unloads)))
		return NULL;
	at = *probe(cache, handle);
	return likely(at) ? (const void *)&cache->store[at] : NULL;
}

/* The thread's cache, with room for one more kernel of any size. */
static struct kernel_cache *prepare_cache(void)
{
	struct kernel_cache *cache = self.lane->kernels;
	uint32_t now = image.unloads;

	if (!cache) {
		cache = pages_take(sizeof(*cache));
		if (!cache)
			return NULL;
		self.lane->kernels = cache;
	}
	if (!cache->used || cache->unloads_seen != now || cache->count >= SLOTS / 2 ||
	    cache->used + record_kernel_head(KERNEL_MAX_PARAMS) / 8 >= STORE_WORDS) {
		memset(cache->slots, 0, sizeof(cache->slots));
		cache->unloads_seen = now;
		cache->count = 0;
		cache->used = 1;
	}
	return cache;
}

static const char *ask_name(struct kernel_cache *cache, uint64_t handle)
{
	for (size_t tries = 0; tries < ARRAY_SIZE(ways); tries++) {
		const char *name = NULL;

		if (!call_own(ways[cache->last_way].get_name, (uintptr_t)&name, handle, 0, 0) &&
		    name)
			return name;
		cache->last_way = (cache->last_way + 1) % ARRAY_SIZE(ways);
	}
	return NULL;
}

const char *kernels_ask_name(uint64_t handle)
{
	return self.lane->kernels ? ask_name(self.lane->kernels, handle) : NULL;
}

static void ask_layout(const struct way *way, struct record_kernel *kernel)
{
	uint64_t end = 0;

	for (uint32_t count = 0; count < KERNEL_MAX_PARAMS; count++) {
		size_t offset = 0, size = 0;
		int result = call_own(way->get_param, kernel->handle, count, (uintptr_t)&offset,
				      (uintptr_t)&size);

		if (result == PAST_THE_LAST)
			kernel->param_count = count;
		if (result || offset < end || offset > MAX_PARAM_BYTES ||
		    size > MAX_PARAM_BYTES - offset)
			return;
		kernel->params[count] = (struct kernel_param){offset, size};
		end = offset + size;
	}
}

static bool names_can_be_asked(void)
{
	return call_own_is_possible(ways[0].get_name) || call_own_is_possible(ways[1].get_name);
}

static bool ask_and_publish(struct kernel_cache *cache, struct record_kernel *kernel, uint64_t when,
			    bool with_layout)
{
	const char *name = ask_name(cache, kernel->handle);

	if (name && with_layout)
		ask_layout(&ways[cache->last_way], kernel);
	return name && thread_publish_text(&(struct record){.kind = RECORD_KERNEL}, when, kernel,
					   record_kernel_head(record_kernel_params(kernel)), name,
					   strnlen(name, KERNEL_MAX_NAME));
}

static bool define(uint64_t handle, uint64_t when, bool with_layout)
{
	struct kernel_cache *cache = prepare_cache();
	struct record_kernel *kernel;

	if (!cache)
		return false;
	kernel = (struct record_kernel *)&cache->store[cache->used];
	kernel->handle = handle;
	kernel->param_count = KERNEL_NO_LAYOUT;
	/* On a driver that cannot tell, the kernel is cached as it is, so its launches stay cheap.
	 */
	if ((names_can_be_asked() && !ask_and_publish(cache, kernel, when, with_layout)) ||
	    !with_layout)
		return false;
	*probe(cache, handle) = cache->used;
	cache->used += ROUND_UP(record_kernel_head(record_kernel_params(kernel)), 8) / 8;
	cache->count++;
	return true;
}

static bool try_to_define(uint64_t handle, uint64_t when, bool with_layout)
{
	struct ring_call *open = self.open;
	int error = errno;
	/* While records are being dropped, the questions would be wasted. */
	bool worth_asking = thread_begin_record(RING_MAX_RECORD), defined;

	thread_end_record(open);
	/* The driver would crash on a wild handle, which a launch that fails early never looks at.
	 */
	defined = worth_asking && peek_is_readable((const void *)handle, CPU_CACHE_LINE) &&
		  define(handle, when, with_layout);
	errno = error;
	return defined;
}

void kernels_announce(uint64_t handle)
{
	try_to_define(handle, image_now(false), false);
}

bool kernels_define(uint64_t handle, uint64_t when)
{
	return try_to_define(handle, when, true);
}
