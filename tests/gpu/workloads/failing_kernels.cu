// Kernels that fault, which some later call reports. Link with -lcublas.
#include "cases.h"

#include <cassert>
#include <cublas_v2.h>
#include <unistd.h>

constexpr int COUNT = 1 << 20, BLOCKS = COUNT / 256;
constexpr size_t BYTES = COUNT * sizeof(float);

// A stride that leaves the buffer, but does not reach the window of shared memory: another error.
constexpr size_t WIDE = 64;

static float *x, *y;

__global__ void spread(float *to, const float *from, size_t stride)
{
	size_t i = blockIdx.x * blockDim.x + threadIdx.x;

	to[i * stride] = from[i];
}

__global__ void add_bias(float *x, const float *bias)
{
	x[blockIdx.x * blockDim.x + threadIdx.x] += bias[threadIdx.x];
}

__global__ void take_root(float *x)
{
	assert(x[threadIdx.x] >= 0);
	x[threadIdx.x] = sqrtf(x[threadIdx.x]);
}

__global__ void copy_vectors(float4 *to, const float4 *from)
{
	to[threadIdx.x] = from[threadIdx.x];
}

static void start()
{
	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaMalloc(&y, BYTES));
	CHECK(cudaMemset(x, 0, BYTES));
	CHECK(cudaMemset(y, 0, BYTES));
}

static void finish()
{
	float first;

	CHECK(cudaMemcpy(&first, y, sizeof(first), cudaMemcpyDeviceToHost));
	CHECK(cudaFree(x));
	CHECK(cudaFree(y));
	printf("y[0] = %g\n", first);
}

// Every pointer is good, so only --sync can tell which launch it was.
static void out_of_bounds()
{
	start();
	for (int step = 0; step < 4; step++) {
		size_t stride = step == 3 && !fixed ? WIDE : 1;

		fill<<<BLOCKS, 256>>>(x, COUNT, step); // site: beside-out-of-bounds
		spread<<<BLOCKS, 256>>>(y, x, stride); // site: out-of-bounds
		scale<<<BLOCKS, 256>>>(y, COUNT, 2);   // site: beside-out-of-bounds
		CHECK(cudaDeviceSynchronize());	       // site: beside-out-of-bounds
	}
	finish();
}

static void null_pointer()
{
	float *bias = nullptr;

	start();
	if (fixed)
		bias = x;
	fill<<<BLOCKS, 256>>>(y, COUNT, 1);
	add_bias<<<BLOCKS, 256>>>(y, bias); // site: null
	fill<<<BLOCKS, 256>>>(x, COUNT, 2);
	finish();
}

static void failed_assert()
{
	start();
	fill<<<BLOCKS, 256>>>(y, COUNT, fixed ? 4 : -4);
	CHECK(cudaDeviceSynchronize());
	take_root<<<1, 2>>>(y); // site: assert
	finish();
}

static void misaligned()
{
	start();
	copy_vectors<<<1, 256>>>((float4 *)y, (float4 *)(x + (fixed ? 4 : 1))); // site: misaligned
	finish();
}

static void in_cublas()
{
	cublasHandle_t handle;
	cublasStatus_t status;

	start();
	spread<<<BLOCKS, 256>>>(y, x, fixed ? 1 : WIDE); // site: cublas
	// Stands for work on the host, during which the kernel runs.
	sleep(1);
	status = cublasCreate(&handle);
	if (status != CUBLAS_STATUS_SUCCESS) {
		fprintf(stderr, "cublasCreate: %s\n", cublasGetStatusName(status));
		exit(1);
	}
	cublasDestroy(handle);
	finish();
}

// The first stream's launch is known to have finished, and the other two are not.
static void streams()
{
	cudaStream_t streams[3];
	float *bias = nullptr;

	start();
	if (fixed)
		bias = x;
	CHECK(cudaDeviceSynchronize());
	for (cudaStream_t &stream : streams)
		CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	scale<<<BLOCKS, 256, 0, streams[0]>>>(x, COUNT, 2);
	CHECK(cudaStreamSynchronize(streams[0]));
	fill<<<BLOCKS, 256, 0, streams[1]>>>(x, COUNT, 1);
	add_bias<<<BLOCKS, 256, 0, streams[2]>>>(y, bias); // site: streams
	for (cudaStream_t stream : streams) {
		CHECK(cudaStreamSynchronize(stream));
		CHECK(cudaStreamDestroy(stream));
	}
	finish();
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"out-of-bounds", out_of_bounds},
			 {"null", null_pointer},
			 {"assert", failed_assert},
			 {"misaligned", misaligned},
			 {"cublas", in_cublas},
			 {"streams", streams}});
}
