/* The few functions of the CUDA runtime that its stand-in has. */
#ifndef CULENS_STANDIN_RUNTIME_API_H
#define CULENS_STANDIN_RUNTIME_API_H

#include <stddef.h>

typedef enum {
	cudaSuccess = 0,
	cudaErrorInvalidValue = 1,
	cudaErrorInitializationError = 3,
	cudaErrorInvalidPitchValue = 12,
	cudaErrorInvalidDevice = 101,
	cudaErrorNotReady = 600,
	cudaErrorNotPermitted = 800,
} cudaError_t;

cudaError_t cudaGetLastError(void);
cudaError_t cudaPeekAtLastError(void);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMalloc(void **pointer, size_t size);
cudaError_t cudaFree(void *pointer);
cudaError_t cudaMallocHost(void **pointer, size_t size);
cudaError_t cudaFreeHost(void *pointer);
cudaError_t cudaMemset(void *pointer, int value, size_t count);
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			      size_t width, size_t height, int kind, void *stream);
cudaError_t cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data);
cudaError_t cudaStreamQuery(void *stream);
cudaError_t cudaDeviceSynchronize(void);

#endif
