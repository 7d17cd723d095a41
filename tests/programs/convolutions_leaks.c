/* A loop that makes a handle and descriptors in each step, and may forget to destroy them. */
#include <stdbool.h>

#include "base/clock.h"
#include "tests/programs/convolutions.h"

static NEVER_INLINE void step(cudnnHandle_t handle, const CUdeviceptr *buffers, bool leak)
{
	cudnnConvolutionDescriptor_t settings;
	cudnnTensorDescriptor_t tensor;
	cudnnFilterDescriptor_t filter;
	cudnnBackendDescriptorType_t kind = CUDNN_BACKEND_TENSOR_DESCRIPTOR;
	cudnnBackendDescriptor_t backend;
	float one = 1;

	CHECK(cudnnCreateTensorDescriptor(&tensor));	     /* site: tensor */
	CHECK(cudnnCreateFilterDescriptor(&filter));	     /* site: filter */
	CHECK(cudnnCreateConvolutionDescriptor(&settings));  /* site: convolution */
	CHECK(cudnnBackendCreateDescriptor(kind, &backend)); /* site: backend */
	CHECK(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
	CHECK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 1, 1));
	CHECK(cudnnSetConvolution2dDescriptor(settings, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
					      CUDNN_DATA_FLOAT));
	CHECK(cudnnConvolutionForward(handle, &one, tensor, (void *)buffers[0], filter,
				      (void *)buffers[1], settings,
				      CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, (void *)buffers[3],
				      WORKSPACE_SIZE, &one, tensor, (void *)buffers[2]));
	OK(cuStreamSynchronize(NULL));
	if (leak)
		return;
	CHECK(cudnnBackendDestroyDescriptor(backend));
	CHECK(cudnnDestroyConvolutionDescriptor(settings));
	CHECK(cudnnDestroyFilterDescriptor(filter));
	CHECK(cudnnDestroyTensorDescriptor(tensor));
}

/* Prints the output, to which each step adds 1. */
static void loop(long steps, bool keep_handles, bool keep_descriptors)
{
	CUdeviceptr buffers[4]; /* x, w, y and the workspace. */

	start_cuda();
	for (int i = 0; i < 3; i++)
		buffers[i] = filled(CUDNN_DATA_FLOAT, 1, i < 2);
	OK(cuMemAlloc_v2(&buffers[3], WORKSPACE_SIZE));
	for (long i = 0; i < steps; i++) {
		cudnnHandle_t handle;

		CHECK(cudnnCreate(&handle)); /* site: handle */
		step(handle, buffers, keep_descriptors);
		if (!keep_handles)
			CHECK(cudnnDestroy(handle));
		clock_sleep(MILLISECOND);
	}
	printf("%.0f\n", element_at(buffers[2], CUDNN_DATA_FLOAT, 0));
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		OK(cuMemFree_v2(buffers[i]));
}

void leak_handles(long steps)
{
	loop(steps, true, false);
}

void leak_descriptors(long steps)
{
	loop(steps, false, true);
}

void tidy(long steps)
{
	loop(steps, false, false);
}
