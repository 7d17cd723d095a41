/* The life of a block of memory, and the plain ways to allocate and free one. */
#include "standin/memory.h"

#define CHARGED_TYPES (DEVICE_BLOCK | MANAGED_BLOCK | GRAPH_BLOCK)
#define PITCH_ALIGNMENT 512

/* Guards the arena and its blocks. Never held while logging: the callback is the program's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult back(struct block *block)
{
	if (block->type == POOL_BLOCK)
		RETURN_IF_FAILED(pool_resize(block->owner, (int64_t)block->size));
	else if (block->type & CHARGED_TYPES)
		RETURN_IF_FAILED(device_charge(block->device, block->size));
	block->live = true;
	return CUDA_SUCCESS;
}

static void give_back_if_unused(struct block *block)
{
	if (!block->live && !block->holds)
		arena_give_back(block);
}

static void release(struct block *block)
{
	if (block->type == POOL_BLOCK)
		pool_resize(block->owner, -(int64_t)block->size);
	else if (block->type & CHARGED_TYPES)
		device_refund(block->device, block->size);
	block->live = false;
	give_back_if_unused(block);
}

static struct block *block_at(CUdeviceptr start, unsigned types)
{
	struct block *block = arena_find(start);

	return block && block->start == start && block->type & types ? block : NULL;
}

CUresult memory_allocate(CUdeviceptr *out, struct block wanted)
{
	static uint32_t serial;
	CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
	struct block *block;

	if (!out || !wanted.size)
		return CUDA_ERROR_INVALID_VALUE;
	pthread_mutex_lock(&lock);
	block = arena_take(wanted.size);
	if (block) {
		wanted.start = block->start;
		wanted.serial = ++serial;
		*block = wanted;
		result = block->type == GRAPH_BLOCK ? CUDA_SUCCESS : back(block);
		give_back_if_unused(block);
	}
	pthread_mutex_unlock(&lock);
	if (result)
		return refuse(result, "No room for %zu bytes", wanted.size);
	*out = wanted.start;
	return CUDA_SUCCESS;
}

CUresult memory_release(CUdeviceptr start, unsigned types)
{
	struct block *block;
	bool found;

	pthread_mutex_lock(&lock);
	block = block_at(start, types);
	found = block && block->live;
	if (found)
		release(block);
	pthread_mutex_unlock(&lock);
	return found ? CUDA_SUCCESS
		     : refuse(CUDA_ERROR_INVALID_VALUE,
			      "The pointer is not the start of an allocation");
}

static void release_if_owned(struct block *block, void *context)
{
	if (block->owner == context)
		release(block);
}

void memory_release_all_of(struct object *context)
{
	pthread_mutex_lock(&lock);
	arena_visit(release_if_owned, context);
	pthread_mutex_unlock(&lock);
}

struct block memory_block_around(CUdeviceptr address)
{
	struct block *block, copy = {0};

	pthread_mutex_lock(&lock);
	block = arena_find(address);
	if (block && block->live)
		copy = *block;
	pthread_mutex_unlock(&lock);
	return copy;
}

struct block memory_around(CUdeviceptr address)
{
	struct block block = memory_block_around(address);

	return block.type == RESERVATION ? mapping_around(address) : block;
}

bool memory_is_live(CUdeviceptr address, size_t size)
{
	for (;;) {
		struct block around = memory_around(address);
		size_t rest = around.start + around.size - address;

		/* Only mappings run on into their neighbours. */
		if (!around.size || size <= rest || around.type != RESERVATION)
			return around.size && size <= rest;
		address += rest;
		size -= rest;
	}
}

bool graph_memory_hold(CUdeviceptr start)
{
	struct block *block;

	pthread_mutex_lock(&lock);
	block = block_at(start, GRAPH_BLOCK);
	if (block)
		block->holds++;
	pthread_mutex_unlock(&lock);
	return block;
}

void graph_memory_drop(CUdeviceptr start)
{
	struct block *block;

	pthread_mutex_lock(&lock);
	block = arena_find(start);
	block->holds--;
	give_back_if_unused(block);
	pthread_mutex_unlock(&lock);
}

CUresult graph_memory_back(CUdeviceptr start, bool auto_free)
{
	CUresult result = auto_free ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
	struct block *block;

	pthread_mutex_lock(&lock);
	block = arena_find(start);
	if (!block->live)
		result = back(block);
	pthread_mutex_unlock(&lock);
	return result;
}

static CUresult allocate_in_context(CUdeviceptr *out, size_t size, enum block_type type)
{
	struct object *context = context_current();

	RETURN_IF_FAILED(check_context());
	RETURN_IF_FAILED(check_no_capture());
	return memory_allocate(out, (struct block){.type = type,
						   .size = size,
						   .owner = context,
						   .device = context->device});
}

static CUresult free_in_context(CUdeviceptr start, unsigned types)
{
	RETURN_IF_FAILED(check_context());
	if (!start)
		return CUDA_SUCCESS;
	RETURN_IF_FAILED(check_no_capture());
	return memory_release(start, types);
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size)
{
	return allocate_in_context(pointer, size, DEVICE_BLOCK);
}

CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned flags)
{
	if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
		return CUDA_ERROR_INVALID_VALUE;
	return allocate_in_context(pointer, size, MANAGED_BLOCK);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height,
			    unsigned element_size)
{
	size_t row = ROUND_UP(width, PITCH_ALIGNMENT), size;

	if (!pitch || (element_size != 4 && element_size != 8 && element_size != 16) ||
	    __builtin_mul_overflow(row, height, &size))
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(allocate_in_context(pointer, size, DEVICE_BLOCK));
	*pitch = row;
	return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr pointer)
{
	return free_in_context(pointer, DEVICE_BLOCK | MANAGED_BLOCK | POOL_BLOCK | GRAPH_BLOCK);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
	return flags > 7 ? CUDA_ERROR_INVALID_VALUE
			 : allocate_in_context((CUdeviceptr *)pointer, size, PINNED_BLOCK);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
	return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemFreeHost(void *pointer)
{
	return free_in_context((uintptr_t)pointer, PINNED_BLOCK);
}
