/* Copies, and questions about pointers. Device memory is host memory here, so they really copy. */
#include <string.h>

#include "standin/memory.h"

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
	struct block around;

	RETURN_IF_FAILED(check_initialised());
	around = memory_around(pointer);
	if (!value || !around.size)
		return CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
		*(int *)value =
			around.type == PINNED_BLOCK ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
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
