// Correct programs that come close to what the rules about failures look for.
#include "cases.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr int COUNT = 1 << 20, BLOCKS = COUNT / 256;
constexpr size_t BYTES = COUNT * sizeof(float);

static void expect_first(const float *x, float expected, cudaStream_t stream)
{
	float first;

	CHECK(cudaMemcpyAsync(&first, x, sizeof(first), cudaMemcpyDeviceToHost, stream));
	CHECK(cudaStreamSynchronize(stream));
	if (first != expected) {
		fprintf(stderr, "%g in place of %g\n", first, expected);
		exit(1);
	}
}

// Fills the two halves of x on two streams, and then doubles it.
static cudaGraph_t capture_step(float *x, float value, cudaStream_t stream)
{
	cudaStream_t side;
	cudaEvent_t event;
	cudaGraph_t graph;

	CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	CHECK(cudaMemsetAsync(x, 0, BYTES, stream));
	CHECK(cudaEventRecord(event, stream));
	CHECK(cudaStreamWaitEvent(side, event));
	fill<<<BLOCKS / 2, 256, 0, stream>>>(x, COUNT / 2, value);
	fill<<<BLOCKS / 2, 256, 0, side>>>(x + COUNT / 2, COUNT / 2, value);
	CHECK(cudaEventRecord(event, side));
	CHECK(cudaStreamWaitEvent(stream, event));
	scale<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 2);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaEventDestroy(event));
	CHECK(cudaStreamDestroy(side));
	return graph;
}

// Each buffer is freed once the graph has been updated to use the next.
static void graph_updates()
{
	cudaGraphExecUpdateResultInfo outcome;
	cudaGraphExec_t step = nullptr;
	cudaStream_t stream;
	float *previous = nullptr;

	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	for (int round = 0; round < 5; round++) {
		float *x;

		CHECK(cudaMalloc(&x, BYTES * (round + 1)));
		cudaGraph_t graph = capture_step(x, round, stream);

		if (step)
			CHECK(cudaGraphExecUpdate(step, graph, &outcome));
		else
			CHECK(cudaGraphInstantiate(&step, graph));
		CHECK(cudaGraphDestroy(graph));
		CHECK(cudaFree(previous));
		for (int i = 0; i < 10; i++)
			CHECK(cudaGraphLaunch(step, stream));
		expect_first(x, 2 * round, stream);
		previous = x;
	}
	CHECK(cudaGraphExecDestroy(step));
	CHECK(cudaStreamDestroy(stream));
	CHECK(cudaFree(previous));
}

// Likewise, by setting one node's parameters.
static void node_updates()
{
	int count = COUNT;
	float *x, *first, value = 3;
	void *params[] = {&x, &count, &value};
	cudaKernelNodeParams launch = {(void *)fill, BLOCKS, 256, 0, params};
	cudaGraph_t graph;
	cudaGraphNode_t node;
	cudaGraphExec_t step;

	CHECK(cudaMalloc(&first, BYTES));
	x = first;
	CHECK(cudaGraphCreate(&graph, 0));
	CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
	CHECK(cudaGraphInstantiate(&step, graph));
	CHECK(cudaGraphLaunch(step, nullptr));
	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaGraphExecKernelNodeSetParams(step, node, &launch));
	CHECK(cudaFree(first));
	CHECK(cudaGraphLaunch(step, nullptr));
	expect_first(x, 3, nullptr);
	CHECK(cudaGraphExecDestroy(step));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaFree(x));
}

// The graph owns its scratch buffer, which each replay allocates and frees.
static void graph_memory()
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t step;
	float *x, *scratch;

	CHECK(cudaMalloc(&x, BYTES));
	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	CHECK(cudaMallocAsync(&scratch, BYTES, stream));
	fill<<<BLOCKS, 256, 0, stream>>>(scratch, COUNT, 5);
	CHECK(cudaMemcpyAsync(x, scratch, BYTES, cudaMemcpyDeviceToDevice, stream));
	CHECK(cudaFreeAsync(scratch, stream));
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&step, graph));
	for (int i = 0; i < 10; i++)
		CHECK(cudaGraphLaunch(step, stream));
	expect_first(x, 5, stream);
	CHECK(cudaGraphExecDestroy(step));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaStreamDestroy(stream));
	CHECK(cudaFree(x));
}

static void graphs()
{
	graph_updates();
	node_updates();
	graph_memory();
}

// Threads take one another's freed addresses, and poll.
static void serve(int worker)
{
	bool ordered = worker % 2;
	cudaStream_t stream;

	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	for (int request = 0; request < 25; request++) {
		cudaError_t state;
		float *x;

		CHECK(ordered ? cudaMallocAsync(&x, BYTES, stream) : cudaMalloc(&x, BYTES));
		fill<<<BLOCKS, 256, 0, stream>>>(x, COUNT, request);
		scale<<<BLOCKS, 256, 0, stream>>>(x, COUNT, worker);
		while ((state = cudaStreamQuery(stream)) == cudaErrorNotReady)
			usleep(100);
		CHECK(state);
		expect_first(x, request * worker, stream);
		CHECK(ordered ? cudaFreeAsync(x, stream) : cudaFree(x));
	}
	CHECK(cudaStreamDestroy(stream));
}

static void threads()
{
	std::vector<std::thread> workers;

	for (int worker = 0; worker < 4; worker++)
		workers.emplace_back(serve, worker);
	for (std::thread &worker : workers)
		worker.join();
}

static void count_call(void *calls)
{
	++*(int *)calls;
}

// One stream allocates, and another uses and frees, while both run ahead of the device.
static void stream_ordered()
{
	cudaStream_t producer, consumer;
	cudaEvent_t ready;
	float *result;
	int calls = 0;

	CHECK(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
	CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
	CHECK(cudaMalloc(&result, BYTES));
	for (int batch = 0; batch < 50; batch++) {
		float *x;

		CHECK(cudaMallocAsync(&x, BYTES, producer));
		fill<<<BLOCKS, 256, 0, producer>>>(x, COUNT, batch);
		CHECK(cudaEventRecord(ready, producer));
		CHECK(cudaStreamWaitEvent(consumer, ready));
		CHECK(cudaMemcpyAsync(result, x, BYTES, cudaMemcpyDeviceToDevice, consumer));
		CHECK(cudaFreeAsync(x, consumer));
		CHECK(cudaLaunchHostFunc(consumer, count_call, &calls));
	}
	expect_first(result, 49, consumer);
	printf("%d batches\n", calls);
	CHECK(cudaFree(result));
	CHECK(cudaEventDestroy(ready));
	CHECK(cudaStreamDestroy(producer));
	CHECK(cudaStreamDestroy(consumer));
}

// Children that leave CUDA alone.
static void helpers()
{
	serve(1);
	if (system("true") != 0)
		exit(1);
	if (fork() == 0)
		_exit(0);
	wait(nullptr);
	serve(2);
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"graphs", graphs},
			 {"threads", threads},
			 {"stream-ordered", stream_ordered},
			 {"helpers", helpers}});
}
