/* The program's own memory, registered with the driver. Nothing is really pinned. */
#include "standin/state.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult add(CUdeviceptr start, size_t size)
{
	struct object *registration;

	if (range_overlapping(REGISTRATION, start, size))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	RETURN_IF_FAILED(object_make(&registration, REGISTRATION, context_current()));
	registration->range.start = start;
	registration->range.size = size;
	return CUDA_SUCCESS;
}

static CUresult take_away(CUdeviceptr start)
{
	struct object *registration = range_overlapping(REGISTRATION, start, 1);

	if (!registration)
		return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
	return registration->range.start == start ? object_destroy(registration, REGISTRATION)
						  : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
	RETURN_IF_FAILED(check_context());
	if (!pointer || !size || flags > 15)
		return CUDA_ERROR_INVALID_VALUE;
	return WITH_LOCK(&lock, add((uintptr_t)pointer, size));
}

CUresult cuMemHostUnregister(void *pointer)
{
	RETURN_IF_FAILED(check_context());
	return WITH_LOCK(&lock, take_away((uintptr_t)pointer));
}
