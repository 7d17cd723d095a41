/* Virtual memory. Contents belong to the addresses here, so two mappings do not share them. */
#include "standin/memory.h"

#define GRANULARITY (2 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct object *mapping_at(CUdeviceptr address)
{
	return range_overlapping(MAPPING, address, 1);
}

struct block mapping_around(CUdeviceptr address)
{
	struct block block = {.type = RESERVATION};
	const struct object *mapping;

	pthread_mutex_lock(&lock);
	mapping = mapping_at(address);
	if (mapping && mapping->range.accessible) {
		block.start = mapping->range.start;
		block.size = mapping->range.size;
	}
	pthread_mutex_unlock(&lock);
	return block;
}

static CUresult check_granular(CUdeviceptr start, size_t size)
{
	RETURN_IF_FAILED(check_initialised());
	return size && (start | size) % GRANULARITY == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
	if (!properties || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED)
		return CUDA_ERROR_INVALID_VALUE;
	return check_location(&properties->location);
}

static CUresult check_physical(const struct object *physical)
{
	return object_is(physical, PHYSICAL_MEMORY) && physical->physical.handles
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_INVALID_VALUE;
}

/* The range must be made of whole mappings, with no gap. */
static CUresult check_mapped(CUdeviceptr start, size_t size)
{
	while (size) {
		const struct object *mapping = mapping_at(start);

		if (!mapping || mapping->range.start != start || mapping->range.size > size)
			return CUDA_ERROR_INVALID_VALUE;
		start += mapping->range.size;
		size -= mapping->range.size;
	}
	return CUDA_SUCCESS;
}

static void destroy_if_unused(struct object *physical)
{
	if (!physical->physical.handles && !physical->physical.mappings)
		object_destroy(physical, PHYSICAL_MEMORY);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
				       int option)
{
	RETURN_IF_FAILED(check_properties(properties));
	if (!granularity || option < 0 || option > 1)
		return CUDA_ERROR_INVALID_VALUE;
	*granularity = GRANULARITY;
	return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	RETURN_IF_FAILED(check_granular(hint, size));
	if (flags || alignment & (alignment - 1))
		return CUDA_ERROR_INVALID_VALUE;
	if (alignment > GRANULARITY)
		return CUDA_ERROR_NOT_SUPPORTED;
	return memory_allocate(pointer, (struct block){.type = RESERVATION, .size = size});
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size)
{
	RETURN_IF_FAILED(check_granular(pointer, size));
	if (memory_block_around(pointer).size != size || range_overlapping(MAPPING, pointer, size))
		return CUDA_ERROR_INVALID_VALUE;
	return memory_release(pointer, RESERVATION);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *properties, unsigned long long flags)
{
	struct object *physical;

	RETURN_IF_FAILED(check_granular(0, size));
	RETURN_IF_FAILED(check_properties(properties));
	if (!handle || flags)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(
		object_make_sized(&physical, PHYSICAL_MEMORY, NULL, properties->location.id, size));
	physical->physical.handles = 1;
	*handle = (uintptr_t)physical;
	return CUDA_SUCCESS;
}

static CUresult retain(CUmemGenericAllocationHandle *out, CUdeviceptr address)
{
	const struct object *mapping = mapping_at(address);

	if (!out || !mapping)
		return CUDA_ERROR_INVALID_VALUE;
	mapping->range.physical->physical.handles++;
	*out = (uintptr_t)mapping->range.physical;
	return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	RETURN_IF_FAILED(check_initialised());
	return WITH_LOCK(&lock, retain(handle, (uintptr_t)address));
}

static CUresult release(struct object *physical)
{
	RETURN_IF_FAILED(check_physical(physical));
	physical->physical.handles--;
	destroy_if_unused(physical);
	return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
	RETURN_IF_FAILED(check_initialised());
	return WITH_LOCK(&lock, release((struct object *)handle));
}

static CUresult map(CUdeviceptr start, size_t size, struct object *physical)
{
	struct object *mapping;

	RETURN_IF_FAILED(check_physical(physical));
	if (size > physical->charged || range_overlapping(MAPPING, start, size))
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(object_make(&mapping, MAPPING, NULL));
	mapping->range.start = start;
	mapping->range.size = size;
	mapping->range.physical = physical;
	physical->physical.mappings++;
	return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset,
		  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct block around;

	RETURN_IF_FAILED(check_granular(pointer, size));
	around = memory_block_around(pointer);
	if (offset || flags || around.type != RESERVATION ||
	    size > around.start + around.size - pointer)
		return CUDA_ERROR_INVALID_VALUE;
	return WITH_LOCK(&lock, map(pointer, size, (struct object *)handle));
}

static CUresult set_access(CUdeviceptr start, size_t size, bool accessible)
{
	RETURN_IF_FAILED(check_mapped(start, size));
	for (CUdeviceptr at = start; at < start + size;) {
		struct object *mapping = mapping_at(at);

		mapping->range.accessible = accessible;
		at += mapping->range.size;
	}
	return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *access,
			size_t count)
{
	RETURN_IF_FAILED(check_granular(pointer, size));
	if (!access || !count)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(check_location(&access->location));
	return WITH_LOCK(&lock, set_access(pointer, size, access->flags));
}

static CUresult unmap(CUdeviceptr start, size_t size)
{
	RETURN_IF_FAILED(check_mapped(start, size));
	for (struct object *mapping; (mapping = range_overlapping(MAPPING, start, size));) {
		mapping->range.physical->physical.mappings--;
		destroy_if_unused(mapping->range.physical);
		object_destroy(mapping, MAPPING);
	}
	return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t size)
{
	RETURN_IF_FAILED(check_granular(pointer, size));
	return WITH_LOCK(&lock, unmap(pointer, size));
}
