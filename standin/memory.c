/* Device memory is host memory here, so copies really copy. */
#include <stdlib.h>
#include <string.h>

#include "standin/state.h"

#define DEVICE_SIZE (4096 * MIB)
#define ALIGNMENT 512

struct allocation {
	struct allocation *next;
	CUdeviceptr start;
	size_t size;
	int type;
};

static struct allocation *allocations;
static size_t device_used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult allocate(CUdeviceptr *out, size_t size, int type)
{
	struct allocation *allocation = NULL;
	void *memory = NULL;

	RETURN_IF_FAILED(check_context());
	if (!out || !size)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(check_no_capture());
	pthread_mutex_lock(&lock);
	if (size <= DEVICE_SIZE - device_used)
		allocation = malloc(sizeof(*allocation));
	if (allocation)
		memory = aligned_alloc(ALIGNMENT, ROUND_UP(size, ALIGNMENT));
	if (memory) {
		*allocation = (struct allocation){allocations, (uintptr_t)memory, size, type};
		allocations = allocation;
		device_used += type == CU_MEMORYTYPE_DEVICE ? size : 0;
		*out = allocation->start;
	} else {
		free(allocation);
	}
	pthread_mutex_unlock(&lock);
	return memory ? CUDA_SUCCESS
		      : refuse(CUDA_ERROR_OUT_OF_MEMORY, "No room for %zu bytes", size);
}

static CUresult release(CUdeviceptr start, int type)
{
	struct allocation **link = &allocations, *found;

	RETURN_IF_FAILED(check_context());
	if (!start)
		return CUDA_SUCCESS;
	RETURN_IF_FAILED(check_no_capture());
	pthread_mutex_lock(&lock);
	while (*link && ((*link)->start != start || (*link)->type != type))
		link = &(*link)->next;
	found = *link;
	if (found) {
		*link = found->next;
		device_used -= type == CU_MEMORYTYPE_DEVICE ? found->size : 0;
	}
	pthread_mutex_unlock(&lock);
	if (!found)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "The pointer is not the start of an allocation");
	free((void *)start);
	free(found);
	return CUDA_SUCCESS;
}

/* Its size is 0 if there is none. */
static struct allocation allocation_around(CUdeviceptr address)
{
	struct allocation found = {0};

	pthread_mutex_lock(&lock);
	for (const struct allocation *at = allocations; at && !found.size; at = at->next)
		if (address - at->start < at->size)
			found = *at;
	pthread_mutex_unlock(&lock);
	return found;
}

bool memory_is_live(CUdeviceptr address, size_t size)
{
	struct allocation around = allocation_around(address);

	return around.size && size <= around.start + around.size - address;
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size)
{
	return allocate(pointer, size, CU_MEMORYTYPE_DEVICE);
}

CUresult cuMemFree_v2(CUdeviceptr pointer)
{
	return release(pointer, CU_MEMORYTYPE_DEVICE);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
	return flags > 7 ? CUDA_ERROR_INVALID_VALUE
			 : allocate((CUdeviceptr *)pointer, size, CU_MEMORYTYPE_HOST);
}

CUresult cuMemFreeHost(void *pointer)
{
	return release((uintptr_t)pointer, CU_MEMORYTYPE_HOST);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
	RETURN_IF_FAILED(check_context());
	if (available)
		*available = DEVICE_SIZE - device_used;
	if (total)
		*total = DEVICE_SIZE;
	return CUDA_SUCCESS;
}

static CUresult check_range(CUdeviceptr device, size_t size, bool other_side_is_valid)
{
	RETURN_IF_FAILED(check_for_fault());
	return other_side_is_valid && memory_is_live(device, size) ? CUDA_SUCCESS
								   : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	RETURN_IF_FAILED(check_range(to, size, from));
	memmove((void *)to, from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	RETURN_IF_FAILED(check_range(from, size, to));
	memmove(to, (const void *)from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size)
{
	RETURN_IF_FAILED(check_range(to, size, true));
	memset((void *)to, value, size);
	return CUDA_SUCCESS;
}

/* NULL if the row is not there. */
static char *row_of(const struct copy_side *side, size_t y, size_t z, size_t width)
{
	size_t offset = ((side->z + z) * side->height + side->y + y) * side->pitch + side->x;

	if (side->memory_type == CU_MEMORYTYPE_HOST && side->host)
		return (char *)side->host + offset;
	if (side->memory_type == CU_MEMORYTYPE_DEVICE &&
	    memory_is_live(side->device + offset, width))
		return (char *)side->device + offset;
	return NULL;
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
	RETURN_IF_FAILED(check_for_fault());
	if (!copy)
		return CUDA_ERROR_INVALID_VALUE;
	for (size_t row = 0; row < copy->Height * copy->Depth; row++) {
		size_t y = row % copy->Height, z = row / copy->Height;
		char *from = row_of(&copy->src, y, z, copy->WidthInBytes);
		char *to = row_of(&copy->dst, y, z, copy->WidthInBytes);

		if (!from || !to)
			return CUDA_ERROR_INVALID_VALUE;
		memmove(to, from, copy->WidthInBytes);
	}
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr pointer)
{
	struct allocation around = allocation_around(pointer);

	RETURN_IF_FAILED(check_initialised());
	if (!value || !around.size)
		return CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
		*(int *)value = around.type;
	else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
		*(size_t *)value = around.size;
	else
		return CUDA_ERROR_NOT_SUPPORTED;
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr pointer)
{
	if (!attributes || !values)
		return CUDA_ERROR_INVALID_VALUE;
	for (unsigned i = 0; i < count; i++)
		RETURN_IF_FAILED(cuPointerGetAttribute(values[i], attributes[i], pointer));
	return CUDA_SUCCESS;
}
