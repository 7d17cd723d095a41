// Calls that fail for where they are made, or for what they are given. Link with -lcuda.
#include "cases.h"

#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

static void work()
{
	float *x;

	CHECK(cudaMalloc(&x, MIB)); // site: fork-child
	fill<<<1, 256>>>(x, 256, 1);
	CHECK(cudaFree(x));
}

static void fork_a_worker()
{
	int devices, status;
	pid_t worker;

	if (!fixed)
		CHECK(cudaGetDeviceCount(&devices)); // site: fork-init
	worker = fork();			     // site: fork
	if (worker == 0) {
		work();
		exit(0);
	}
	if (waitpid(worker, &status, 0) < 0 || status != 0)
		exit(1);
}

static void device()
{
	int devices;

	CHECK(cudaGetDeviceCount(&devices));
	CHECK(cudaSetDevice(fixed ? devices - 1 : devices)); // site: device
	work();
}

static void untimed_events()
{
	unsigned flags = fixed ? cudaEventDefault : cudaEventDisableTiming;
	cudaEvent_t before, after;
	float milliseconds;

	CHECK(cudaEventCreateWithFlags(&before, flags));
	CHECK(cudaEventCreateWithFlags(&after, flags));
	CHECK(cudaEventRecord(before));
	work();
	CHECK(cudaEventRecord(after));
	CHECK(cudaEventSynchronize(after));
	CHECK(cudaEventElapsedTime(&milliseconds, before, after)); // site: untimed
	CHECK(cudaEventDestroy(before));
	CHECK(cudaEventDestroy(after));
}

static void attribute()
{
	const auto carveout = cudaFuncAttributePreferredSharedMemoryCarveout;
	int percent = fixed ? 50 : 64 * KIB;

	CHECK(cudaFuncSetAttribute(fill, carveout, percent)); // site: attribute
	work();
}

static void registered_twice()
{
	void *batch = aligned_alloc(4 * KIB, MIB);

	for (int epoch = 0; epoch < 2; epoch++) {
		CHECK(cudaHostRegister(batch, MIB, cudaHostRegisterDefault)); // site: registered
		if (fixed)
			CHECK(cudaHostUnregister(batch));
	}
	free(batch);
}

static void free_by_runtime(void *staging)
{
	printf("cudaFreeHost: %d\n", cudaFreeHost(staging)); // site: callback-runtime
}

static void free_by_driver(void *staging)
{
	printf("cuMemFreeHost: %d\n", cuMemFreeHost(staging)); // site: callback-driver
}

static void upload(cudaHostFn_t release)
{
	cudaStream_t stream;
	float *staging, *x;

	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaMallocHost(&staging, MIB));
	CHECK(cudaMalloc(&x, MIB));
	CHECK(cudaMemcpyAsync(x, staging, MIB, cudaMemcpyHostToDevice, stream));
	if (!fixed)
		CHECK(cudaLaunchHostFunc(stream, release, staging));
	CHECK(cudaStreamSynchronize(stream));
	if (fixed)
		release(staging);
	CHECK(cudaFree(x));
	CHECK(cudaStreamDestroy(stream));
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"fork", fork_a_worker},
			 {"device", device},
			 {"untimed", untimed_events},
			 {"attribute", attribute},
			 {"registered", registered_twice},
			 {"callback-runtime", [] { upload(free_by_runtime); }},
			 {"callback-driver", [] { upload(free_by_driver); }}});
}
