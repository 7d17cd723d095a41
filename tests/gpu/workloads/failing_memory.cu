// Memory that is used after its free or past its end, that runs out, or that an error path forgets.
#include "cases.h"

#include <cublas_v2.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

// Large enough that a free unmaps the block.
constexpr int COUNT = 16 << 20, BLOCKS = COUNT / 256;
constexpr size_t BYTES = COUNT * sizeof(float);

struct Layer {
	float *output;
	const float *scratch;
	int count;
};

__global__ void clear_output(Layer layer)
{
	if (threadIdx.x < layer.count)
		layer.output[threadIdx.x] = 0;
}

static void copy_freed()
{
	float *x, first;

	CHECK(cudaMalloc(&x, BYTES));
	fill<<<BLOCKS, 256>>>(x, COUNT, 1);
	if (!fixed)
		CHECK(cudaFree(x)); // site: copy-freed-free
	CHECK(cudaMemcpy(&first, x, sizeof(first), cudaMemcpyDeviceToHost)); // site: copy-freed
	CHECK(cudaFree(x));
}

static void launch_freed()
{
	float *x, *y;

	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaMalloc(&y, BYTES));
	fill<<<BLOCKS, 256>>>(x, COUNT, 1);
	scale<<<BLOCKS, 256>>>(x, COUNT, 2);
	if (!fixed)
		CHECK(cudaFree(x)); // site: launch-freed-free
	fill<<<BLOCKS, 256>>>(y, COUNT, 1);
	scale<<<BLOCKS, 256>>>(x, COUNT, 2); // site: launch-freed
	CHECK(cudaDeviceSynchronize());
	CHECK(cudaFree(x));
	CHECK(cudaFree(y));
}

static void replay_freed()
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t step;
	float *x;

	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	fill<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 1);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&step, graph));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaGraphLaunch(step, stream));
	CHECK(cudaStreamSynchronize(stream));
	if (!fixed)
		CHECK(cudaFree(x));	      // site: replay-freed-free
	CHECK(cudaGraphLaunch(step, stream)); // site: replay-freed
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaGraphExecDestroy(step));
	CHECK(cudaStreamDestroy(stream));
	CHECK(cudaFree(x));
}

// The pool still has the block mapped, so the copy may well succeed.
static void freed_async()
{
	const auto to_host = cudaMemcpyDeviceToHost;
	cudaStream_t stream;
	float *x, first;

	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaMallocAsync(&x, BYTES, stream));
	fill<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 1);
	if (!fixed)
		CHECK(cudaFreeAsync(x, stream));			   // site: freed-async-free
	CHECK(cudaMemcpyAsync(&first, x, sizeof(first), to_host, stream)); // site: freed-async
	if (fixed)
		CHECK(cudaFreeAsync(x, stream));
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaStreamDestroy(stream));
}

static void copy_past()
{
	std::vector<float> values(1000);
	size_t bytes = values.size() * sizeof(float);
	float *x;

	CHECK(cudaMalloc(&x, fixed ? bytes : values.size()));
	CHECK(cudaMemcpy(x, values.data(), bytes, cudaMemcpyHostToDevice)); // site: copy-past
	CHECK(cudaFree(x));
}

static void memset_past()
{
	float *x;

	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaMemset(x + COUNT / 2, 0, fixed ? BYTES / 2 : BYTES)); // site: memset-past
	CHECK(cudaFree(x));
}

static void leftover()
{
	Layer layer = {nullptr, nullptr, 256};

	CHECK(cudaMalloc(&layer.output, BYTES));
	CHECK(cudaMalloc(&layer.scratch, BYTES));
	CHECK(cudaFree((void *)layer.scratch)); // site: leftover-free
	if (fixed)
		layer.scratch = nullptr;
	clear_output<<<1, 256>>>(layer); // site: leftover
	CHECK(cudaDeviceSynchronize());
	CHECK(cudaFree(layer.output));
}

static size_t device_bytes()
{
	size_t available, total;

	CHECK(cudaMemGetInfo(&available, &total));
	return total;
}

// The scores would fit the device, but not beside the rest.
static void exhausted()
{
	size_t tenth = fixed ? 64 * MIB : device_bytes() / 10;
	float *weights, *layers[4], *scores;

	CHECK(cudaMalloc(&weights, 2 * tenth));
	for (float *&layer : layers)
		CHECK(cudaMalloc(&layer, tenth)); // site: exhausted-holder
	CHECK(cudaMalloc(&scores, 5 * tenth));	  // site: exhausted
	CHECK(cudaFree(scores));
	for (float *layer : layers)
		CHECK(cudaFree(layer));
	CHECK(cudaFree(weights));
}

static void hold()
{
	float *x;

	CHECK(cudaMalloc(&x, device_bytes() / 10 * 6));
	puts("held");
	fflush(stdout);
	getchar();
	CHECK(cudaFree(x));
}

static void other_process()
{
	int to_child[2], from_child[2];
	float *x;
	char byte;

	if (pipe2(to_child, O_CLOEXEC) || pipe2(from_child, O_CLOEXEC))
		exit(2);
	if (!fork()) {
		dup2(to_child[0], 0);
		dup2(from_child[1], 1);
		execl("/proc/self/exe", "memory", "hold", nullptr);
	}
	close(from_child[1]);
	if (read(from_child[0], &byte, 1) != 1)
		exit(2);
	size_t bytes = fixed ? MIB : device_bytes() / 2;
	cudaError_t result = cudaMalloc(&x, bytes); // site: other-process

	close(to_child[1]);
	wait(nullptr);
	CHECK(result);
	CHECK(cudaFree(x));
}

// Each handle is small, and there is room for about a dozen.
static void handles()
{
	std::vector<cublasHandle_t> made(fixed ? 2 : 10000);
	size_t available, total, count = 0;
	float *x;

	CHECK(cudaMemGetInfo(&available, &total));
	CHECK(cudaMalloc(&x, fixed ? MIB : available - GIB));
	while (count < made.size() && !cublasCreate(&made[count])) // site: handles
		count++;
	for (size_t i = 0; i < count; i++)
		cublasDestroy(made[i]);
	CHECK(cudaFree(x));
	if (count < made.size())
		exit(1);
}

static void pinned()
{
	float *staging;

	CHECK(cudaMallocHost(&staging, fixed ? MIB : MIB * GIB)); // site: pinned
	CHECK(cudaFreeHost(staging));
}

static void negative_size()
{
	int rows = 50000, columns = fixed ? 500 : 50000;
	int cells = (unsigned)rows * columns;
	float *x;

	CHECK(cudaMalloc(&x, cells * sizeof(float))); // site: negative-size
	CHECK(cudaFree(x));
}

static void recovered()
{
	size_t bytes = fixed ? BYTES : 2 * device_bytes();
	float *workspace;

	while (cudaMalloc(&workspace, bytes) != cudaSuccess) { // site: recovered
		cudaGetLastError();
		bytes = BYTES;
	}
	fill<<<BLOCKS, 256>>>(workspace, COUNT, 1);
	CHECK(cudaDeviceSynchronize());
	CHECK(cudaFree(workspace));
}

static bool serve_request()
{
	float *input, *output;

	if (cudaMalloc(&input, MIB) != cudaSuccess) // site: error-path
		return false;
	if (cudaMalloc(&output, MIB) != cudaSuccess) {
		if (fixed)
			cudaFree(input);
		return false;
	}
	fill<<<1, 256>>>(output, 256, 1);
	cudaFree(output);
	cudaFree(input);
	return true;
}

// Healthy until an allocation fails, which takes --inject.
static void error_path()
{
	int served = 0;

	for (int request = 0; request < 200; request++)
		served += serve_request();
	printf("served %d\n", served);
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"copy-freed", copy_freed},
			 {"launch-freed", launch_freed},
			 {"replay-freed", replay_freed},
			 {"freed-async", freed_async},
			 {"copy-past", copy_past},
			 {"memset-past", memset_past},
			 {"leftover", leftover},
			 {"exhausted", exhausted},
			 {"hold", hold},
			 {"other-process", other_process},
			 {"handles", handles},
			 {"pinned", pinned},
			 {"negative-size", negative_size},
			 {"recovered", recovered},
			 {"error-path", error_path}});
}
