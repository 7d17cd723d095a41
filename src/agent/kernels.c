#include "agent/kernels.h"

#include <errno.h>
#include <sys/mman.h>

#include "agent/call.h"
#include "agent/thread.h"

#define SLOT_BITS 14
#define SLOTS (1 << SLOT_BITS)
#define STORE_SIZE (512 * KIB)
#define LARGEST_LAYOUT                                                                             \
	(sizeof(struct record_kernel) + KERNEL_MAX_PARAMS * sizeof(struct kernel_param))
#define MAX_PARAM_BYTES (32 * KIB)
/* CUDA_ERROR_INVALID_VALUE: how the driver says that there is no such parameter. */
#define PAST_THE_LAST 1

/* Pages are touched only as they fill. When it is full, the cache starts again. */
struct kernel_cache {
	uint32_t unloads_seen;
	uint32_t round; /* A slot of an earlier round is free. */
	uint32_t count, used;
	uint32_t last_way;
	struct slot {
		uint64_t handle;
		uint32_t round;
		uint32_t at;
	} slots[SLOTS];
	_Alignas(8) uint8_t store[STORE_SIZE];
};

/* A launch takes either kind of handle, and only asking tells which one it is. */
static const struct way {
	enum api_row get_name, get_param;
} ways[] = {
	{API_cuKernelGetName, API_cuKernelGetParamInfo},
	{API_cuFuncGetName, API_cuFuncGetParamInfo},
};

static _Atomic uint32_t unloads;

void kernels_forget_all(void)
{
	unloads++;
}

static ALWAYS_INLINE struct slot *probe(struct kernel_cache *cache, uint64_t handle)
{
	uint32_t at = handle * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);

	while (cache->slots[at].round == cache->round && cache->slots[at].handle != handle)
		at = (at + 1) % SLOTS;
	return &cache->slots[at];
}

const struct kernel *kernels_find(uint64_t handle)
{
	struct kernel_cache *cache = self.lane->kernels;
	const struct slot *slot;

	if (unlikely(!cache) || unlikely(cache->unloads_seen != relaxed_load(&unloads)))
		return NULL;
	slot = probe(cache, handle);
	return slot->round == cache->round ? (const void *)(cache->store + slot->at) : NULL;
}

/* The thread's cache, with room for one more kernel of any size. */
static struct kernel_cache *prepare_cache(void)
{
	struct kernel_cache *cache = self.lane->kernels;
	uint32_t now = unloads;

	if (!cache) {
		cache = mmap(NULL, sizeof(*cache), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (cache == MAP_FAILED)
			return NULL;
		self.lane->kernels = cache;
	}
	if (!cache->round || cache->unloads_seen != now || cache->count >= SLOTS / 2 ||
	    cache->used + LARGEST_LAYOUT > STORE_SIZE) {
		cache->round++;
		cache->unloads_seen = now;
		cache->count = cache->used = 0;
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

/* Returns the size of all the parameters. */
static uint32_t ask_layout(const struct way *way, struct record_kernel *kernel)
{
	uint64_t end = 0;

	for (kernel->param_count = 0; kernel->param_count < KERNEL_MAX_PARAMS;
	     kernel->param_count++) {
		size_t offset = 0, size = 0;
		int result = call_own(way->get_param, kernel->handle, kernel->param_count,
				      (uintptr_t)&offset, (uintptr_t)&size);

		if (result == PAST_THE_LAST)
			return end;
		if (result || offset < end || offset > MAX_PARAM_BYTES ||
		    size > MAX_PARAM_BYTES - offset)
			break;
		kernel->params[kernel->param_count] = (struct kernel_param){offset, size};
		end = offset + size;
	}
	kernel->param_count = KERNEL_NO_LAYOUT;
	return 0;
}

static bool publish(const struct record_kernel *described, const char *name, uint64_t when)
{
	const void *end = described->params + record_kernel_params(described);

	return thread_publish_text(&(struct record){.kind = RECORD_KERNEL}, when, described,
				   (const char *)end - (const char *)described, name,
				   strnlen(name, KERNEL_MAX_NAME));
}

static bool define(uint64_t handle, uint64_t when, bool with_layout)
{
	struct kernel_cache *cache = prepare_cache();
	const char *name = cache ? ask_name(cache, handle) : NULL;
	struct record_kernel *described;
	struct kernel *kernel;
	uint32_t size, count;

	if (!name)
		return false;
	/* The record is put together where its layout will be kept. */
	described = (struct record_kernel *)(cache->store + cache->used);
	described->handle = handle;
	described->param_count = KERNEL_NO_LAYOUT;
	size = with_layout ? ask_layout(&ways[cache->last_way], described) : 0;
	count = record_kernel_params(described);
	if (!publish(described, name, when) || !with_layout)
		return false;

	kernel = (struct kernel *)((uint8_t *)described->params - offsetof(struct kernel, params));
	kernel->size = size;
	kernel->param_count = count;
	*probe(cache, handle) =
		(struct slot){handle, cache->round, (uint8_t *)kernel - cache->store};
	cache->used = ROUND_UP((uint8_t *)(kernel->params + count) - cache->store, 8);
	cache->count++;
	return true;
}

static bool try_to_define(uint64_t handle, uint64_t when, bool with_layout)
{
	struct ring_call *open = self.open;
	int error = errno;
	/* While records are being dropped, the questions would be wasted. */
	bool defined = handle && thread_begin_record(RING_MAX_RECORD);

	thread_end_record(open);
	defined = defined && define(handle, when, with_layout);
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
