/* Stream-ordered memory. A pool reserves in steps, and gives back what it can at once. */
#include "standin/memory.h"

#define RESERVE_STEP (32 * MIB)

static struct object *default_pools[MAX_DEVICES];

/* Guards the pools' figures. It is taken under the lock of memory.c, never around it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult resize(struct object *pool, int64_t change)
{
	uint64_t used = pool->pool.used + change, reserved = ROUND_UP(used, RESERVE_STEP);

	if (reserved > pool->charged)
		RETURN_IF_FAILED(device_charge(pool->device, reserved - pool->charged));
	else
		device_refund(pool->device, pool->charged - reserved);
	pool->charged = reserved;
	pool->pool.used = used;
	pool->pool.used_high = MOST(pool->pool.used_high, used);
	pool->pool.reserved_high = MOST(pool->pool.reserved_high, reserved);
	return pool->pool.destroyed && !used ? object_destroy(pool, POOL) : CUDA_SUCCESS;
}

CUresult pool_resize(struct object *pool, int64_t change)
{
	return WITH_LOCK(&lock, resize(pool, change));
}

static CUresult check_pool(const struct object *pool)
{
	RETURN_IF_FAILED(check_initialised());
	return object_is(pool, POOL) && !pool->pool.destroyed ? CUDA_SUCCESS
							      : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_default(CUmemoryPool *out, CUdevice device)
{
	if (!default_pools[device])
		RETURN_IF_FAILED(object_make_sized(&default_pools[device], POOL, NULL, device, 0));
	*out = default_pools[device];
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	return pool ? WITH_LOCK(&lock, get_default(pool, device)) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
	return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
	if (!properties || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(check_location(&properties->location));
	return object_make_sized(pool, POOL, NULL, properties->location.id, 0);
}

/* As in the driver, it lasts until its last block is freed. */
static CUresult destroy(struct object *pool)
{
	if (pool == default_pools[pool->device])
		return CUDA_ERROR_INVALID_VALUE;
	pool->pool.destroyed = true;
	return resize(pool, 0);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
	RETURN_IF_FAILED(check_pool(pool));
	return WITH_LOCK(&lock, destroy(pool));
}

static CUresult get_figure(const struct object *pool, int attribute, uint64_t *value)
{
	const uint64_t figures[] = {pool->charged, pool->pool.reserved_high, pool->pool.used,
				    pool->pool.used_high};

	if (attribute < CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
	    attribute > CU_MEMPOOL_ATTR_USED_MEM_HIGH)
		return CUDA_ERROR_NOT_SUPPORTED;
	*value = figures[attribute - CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT];
	return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, int attribute, void *value)
{
	RETURN_IF_FAILED(check_pool(pool));
	return value ? WITH_LOCK(&lock, get_figure(pool, attribute, value))
		     : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t size, CUmemoryPool pool,
				 CUstream stream)
{
	RETURN_IF_FAILED(check_stream(&stream));
	RETURN_IF_FAILED(check_pool(pool));
	if (stream->stream.capture)
		return capture_allocation(stream, pointer, size, pool->device);
	return memory_allocate(pointer, (struct block){.type = POOL_BLOCK,
						       .size = size,
						       .owner = pool,
						       .device = pool->device});
}

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size, CUstream stream)
{
	CUmemoryPool pool;

	RETURN_IF_FAILED(check_context());
	RETURN_IF_FAILED(cuDeviceGetMemPool(&pool, context_current()->device));
	return cuMemAllocFromPoolAsync(pointer, size, pool, stream);
}

/* The driver lets it free what cuMemAlloc gave, too. */
CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
	RETURN_IF_FAILED(check_stream(&stream));
	if (!pointer)
		return CUDA_SUCCESS;
	if (stream->stream.capture)
		return capture_free(stream, pointer);
	return memory_release(pointer, DEVICE_BLOCK | POOL_BLOCK | GRAPH_BLOCK);
}
