/*
 * A stand-in for the CUDA runtime, which the tests build in several guises. Like the real one, it
 * learns of a forked child or a host callback as it asks for the context, and refuses a device that
 * is not there by itself.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "standin/cudart/runtime_api.h"
#include "standin/driver_api.h"

#define TRY_STARTED(call) (keep(cudaStart()) ? last_error : keep(call))
#define TRY(call) TRY_STARTED(keep(cudaTakeContext()) ? last_error : keep(call))

static _Thread_local cudaError_t last_error;
static _Thread_local int current_device;
static bool is_started, is_forked;
static int start_result, device_count;

static cudaError_t keep(int result)
{
	if (result && result != cudaErrorNotReady)
		last_error = result;
	return result;
}

static void mark_forked(void)
{
	is_forked = true;
}

/* These two are named as the runtime's functions are, by which a static one is recognised. */
static int cudaStart(void)
{
	if (!is_started) {
		is_started = true;
		start_result = cuInit(getenv("CULENS_STAND_IN_NO_START") != NULL);
		if (!start_result)
			cuDeviceGetCount(&device_count);
		pthread_atfork(NULL, NULL, mark_forked);
	}
	return start_result;
}

static int cudaTakeContext(void)
{
	CUcontext context;
	int result = cuCtxGetCurrent(&context);

	if (result || context)
		return result;
	result = cuDevicePrimaryCtxRetain(&context, 0);
	return result ? result : (int)cuCtxSetCurrent(context);
}

cudaError_t cudaGetLastError(void)
{
	cudaError_t error = last_error;

	last_error = cudaSuccess;
	return error;
}

cudaError_t cudaPeekAtLastError(void)
{
	return last_error;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	return TRY_STARTED((*count = device_count, cudaSuccess));
}

cudaError_t cudaGetDevice(int *device)
{
	return TRY_STARTED((*device = current_device, cudaSuccess));
}

static int choose_device(int device)
{
	CUdevice current;

	if (is_forked)
		return cudaErrorInitializationError;
	/* This fails on a thread that has no context. */
	cuCtxGetDevice(&current);
	if (device < 0 || device >= device_count)
		return cudaErrorInvalidDevice;
	current_device = device;
	return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
	return TRY_STARTED(choose_device(device));
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
	return TRY(cuMemAlloc_v2((CUdeviceptr *)pointer, size));
}

cudaError_t cudaFree(void *pointer)
{
	return TRY(pointer ? cuMemFree_v2((uintptr_t)pointer) : CUDA_SUCCESS);
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
	return TRY(cuMemHostAlloc(pointer, size, 0));
}

cudaError_t cudaFreeHost(void *pointer)
{
	return TRY(cuMemFreeHost(pointer));
}

cudaError_t cudaMemset(void *pointer, int value, size_t count)
{
	return TRY(pointer ? cuMemsetD8_v2((uintptr_t)pointer, value, count)
			   : CUDA_ERROR_INVALID_VALUE);
}

/* It copies nothing. Its last two arguments are passed on the stack. */
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			      size_t width, size_t height, int kind, void *stream)
{
	if (!to || !from || !height || kind != 4 || stream != (void *)2)
		return TRY(cudaErrorInvalidValue);
	return TRY(width > to_pitch || width > from_pitch ? cudaErrorInvalidPitchValue
							  : cudaSuccess);
}

cudaError_t cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data)
{
	return TRY(cuLaunchHostFunc(stream, function, data));
}

cudaError_t cudaStreamQuery(void *stream)
{
	return TRY(cuStreamQuery(stream));
}

cudaError_t cudaDeviceSynchronize(void)
{
	return TRY(cuCtxSynchronize());
}
