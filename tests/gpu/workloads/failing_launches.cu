// Launches that the driver refuses.
#include "cases.h"

constexpr int COUNT = 1 << 20, TAPS = 52;

static float *x;

// Every tap stays in a register of its own throughout the loop.
__global__ void filter(float *x, int rounds)
{
	float taps[TAPS];

#pragma unroll
	for (int i = 0; i < TAPS; i++)
		taps[i] = x[i * blockDim.x + threadIdx.x];
#pragma unroll 1
	for (int round = 0; round < rounds; round++) {
#pragma unroll
		for (int i = 0; i < TAPS; i++)
			taps[i] = taps[i] * 0.5f + taps[(i + 1) % TAPS];
	}
#pragma unroll
	for (int i = 0; i < TAPS; i++)
		x[i * blockDim.x + threadIdx.x] = taps[i];
}

__global__ void reverse(float *x)
{
	extern __shared__ float tile[];

	tile[threadIdx.x] = x[threadIdx.x];
	__syncthreads();
	x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void __launch_bounds__(128) negate(float *x)
{
	x[threadIdx.x] = -x[threadIdx.x];
}

static void start()
{
	CHECK(cudaMalloc(&x, COUNT * sizeof(float)));
	CHECK(cudaMemset(x, 0, COUNT * sizeof(float)));
}

// A refused launch is reported only by cudaGetLastError, so nothing here notices one.
static void finish()
{
	float first;

	CHECK(cudaDeviceSynchronize());
	CHECK(cudaMemcpy(&first, x, sizeof(first), cudaMemcpyDeviceToHost));
	CHECK(cudaFree(x));
	printf("x[0] = %g\n", first);
}

static void threads()
{
	int block = fixed ? 1024 : 2048;

	start();
	for (int step = 0; step < 3; step++)
		fill<<<COUNT / block, block>>>(x, COUNT, 1); // site: threads
	finish();
}

static void grid_y()
{
	dim3 grid = fixed ? dim3(70000, 1) : dim3(1, 70000);

	start();
	fill<<<grid, 256>>>(x, COUNT, 1); // site: grid-y
	CHECK(cudaGetLastError());
	finish();
}

static void grid_zero()
{
	int count = 100, blocks = fixed ? (count + 255) / 256 : count / 256;

	start();
	fill<<<blocks, 256>>>(x, count, 1); // site: grid-zero
	finish();
}

static void block_z()
{
	dim3 block = fixed ? dim3(128, 1, 1) : dim3(1, 1, 128);

	start();
	fill<<<1, block>>>(x, COUNT, 1); // site: block-z
	CHECK(cudaGetLastError());
	finish();
}

static void registers()
{
	start();
	filter<<<1, fixed ? 256 : 512>>>(x, 4); // site: registers
	CHECK(cudaGetLastError());
	finish();
}

static void shared()
{
	const int bytes = 100 * KIB;

	start();
	if (fixed)
		CHECK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize,
					   bytes));
	reverse<<<1, 256, bytes>>>(x); // site: shared
	CHECK(cudaGetLastError());
	finish();
}

static void opt_in()
{
	const auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
	int bytes = 256 * KIB;

	start();
	if (fixed)
		CHECK(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
	cudaFuncSetAttribute(reverse, limit, bytes); // site: opt-in
	reverse<<<1, 256, bytes>>>(x);		     // site: opt-in
	CHECK(cudaGetLastError());
	finish();
}

static void bounds()
{
	start();
	negate<<<1, fixed ? 128 : 256>>>(x); // site: bounds
	CHECK(cudaGetLastError());
	finish();
}

static void in_clusters(int blocks, unsigned cluster)
{
	cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
	cudaLaunchConfig_t config = {blocks, 256, 0, nullptr, &attribute, 1};

	attribute.val.clusterDim = {cluster, 1, 1};
	start();
	CHECK(cudaLaunchKernelEx(&config, fill, x, COUNT, 1.0f)); // site: cluster
	finish();
}

static void cluster_grid()
{
	in_clusters(fixed ? 12 : 10, 4);
}

static void cluster_size()
{
	in_clusters(64, fixed ? 8 : 32);
}

static void cooperative()
{
	int count = COUNT, blocks = COUNT / 256, per_processor, processors;
	float value = 1;
	void *params[] = {&x, &count, &value};

	start();
	if (fixed) {
		CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, fill, 256, 0));
		CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
		blocks = per_processor * processors;
	}
	CHECK(cudaLaunchCooperativeKernel(fill, blocks, 256, params)); // site: cooperative
	finish();
}

static void graph_node()
{
	int rounds = 4;
	void *params[] = {&x, &rounds};
	cudaKernelNodeParams launch = {(void *)filter, 1, fixed ? 256 : 2048, 0, params};
	cudaGraphNode_t node;
	cudaGraph_t graph;

	start();
	CHECK(cudaGraphCreate(&graph, 0));
	CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch)); // site: graph-node
	CHECK(cudaGraphDestroy(graph));
	finish();
}

// Takes the largest block that the driver does.
static void tuner()
{
	int block = fixed ? 256 : 1024;

	start();
	do {
		filter<<<1, block>>>(x, 4); // site: tuner
		block /= 2;
	} while (cudaGetLastError() != cudaSuccess && block);
	finish();
}

// What is wrong here is the build: for another GPU, with no PTX.
static void no_image()
{
	start();
	fill<<<COUNT / 256, 256>>>(x, COUNT, 1); // site: no-image
	finish();
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"threads", threads},
			 {"grid-y", grid_y},
			 {"grid-zero", grid_zero},
			 {"block-z", block_z},
			 {"registers", registers},
			 {"shared", shared},
			 {"opt-in", opt_in},
			 {"bounds", bounds},
			 {"cluster-grid", cluster_grid},
			 {"cluster-size", cluster_size},
			 {"cooperative", cooperative},
			 {"graph-node", graph_node},
			 {"tuner", tuner},
			 {"no-image", no_image}});
}
