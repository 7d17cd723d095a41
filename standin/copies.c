/* Copies, and questions about pointers. Device memory is host memory here, so they really copy. */
#include <stdlib.h>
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
	tool_see_transfer(NULL, to, (uintptr_t)from, size);
	memmove((void *)to, from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	RETURN_IF_FAILED(check_range(from, size, to));
	tool_see_transfer(NULL, (uintptr_t)to, from, size);
	memmove(to, (const void *)from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size)
{
	RETURN_IF_FAILED(check_range(to, size, true));
	tool_see_transfer(NULL, to, 0, size);
	memset((void *)to, value, size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	RETURN_IF_FAILED(check_range(to, size, memory_is_live(from, size)));
	tool_see_transfer(NULL, to, from, size);
	memmove((void *)to, (const void *)from, size);
	return CUDA_SUCCESS;
}

static bool is_pageable(CUdeviceptr address)
{
	return !memory_around(address).size && !range_overlapping(REGISTRATION, address, 1);
}

/* For an address that may be of either side. */
static bool is_usable(CUdeviceptr address, size_t size)
{
	return memory_around(address).size ? memory_is_live(address, size) : address != 0;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	RETURN_IF_FAILED(check_for_fault());
	if (!is_usable(to, size) || !is_usable(from, size))
		return CUDA_ERROR_INVALID_VALUE;
	tool_see_transfer(NULL, to, from, size);
	memmove((void *)to, (const void *)from, size);
	return CUDA_SUCCESS;
}

struct transfer {
	CUdeviceptr to, from; /* Without `from` it fills with `value`. */
	size_t size;
	unsigned char value;
};

static void transfer_run(const struct transfer *transfer)
{
	if (transfer->from)
		memmove((void *)transfer->to, (const void *)transfer->from, transfer->size);
	else
		memset((void *)transfer->to, transfer->value, transfer->size);
}

static void transfer_run_and_free(void *transfer)
{
	transfer_run(transfer);
	free(transfer);
}

/* In stream order. Pageable memory is the caller's again on return, so that copy waits its turn. */
static CUresult transfer_submit(struct transfer transfer, CUstream stream)
{
	struct transfer *later;
	CUresult result;

	RETURN_IF_FAILED(check_implicit_order(stream));
	RETURN_IF_FAILED(check_stream(&stream));
	if (stream->stream.capture)
		return stream_submit(stream, &(struct object){0});
	if (is_pageable(transfer.to) || (transfer.from && is_pageable(transfer.from)))
		stream_wait(stream);
	tool_see_transfer(stream, transfer.to, transfer.from, transfer.size);
	if (stream->stream.done == stream->stream.queued) {
		transfer_run(&transfer);
		return CUDA_SUCCESS;
	}
	later = malloc(sizeof(*later));
	if (!later)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*later = transfer;
	result = stream_queue(stream, transfer_run_and_free, later);
	if (result)
		free(later);
	return result;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	RETURN_IF_FAILED(check_context());
	if (!is_usable(to, size) || !is_usable(from, size))
		return CUDA_ERROR_INVALID_VALUE;
	return transfer_submit((struct transfer){.to = to, .from = from, .size = size}, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	RETURN_IF_FAILED(check_range(to, size, true));
	return cuMemcpyAsync(to, (uintptr_t)from, size, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	RETURN_IF_FAILED(check_range(from, size, true));
	return cuMemcpyAsync((uintptr_t)to, from, size, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	RETURN_IF_FAILED(check_range(to, size, memory_is_live(from, size)));
	return cuMemcpyAsync(to, from, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
	RETURN_IF_FAILED(check_range(to, size, true));
	return transfer_submit((struct transfer){.to = to, .size = size, .value = value}, stream);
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

static struct copy_side one_layer(const struct copy_side_2d *side)
{
	return (struct copy_side){.x = side->x,
				  .y = side->y,
				  .memory_type = side->memory_type,
				  .host = side->host,
				  .device = side->device,
				  .pitch = side->pitch};
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
	if (!copy)
		return cuMemcpy3D_v2(NULL);
	return cuMemcpy3D_v2(&(CUDA_MEMCPY3D){one_layer(&copy->src), one_layer(&copy->dst),
					      copy->WidthInBytes, copy->Height, 1});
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
