// Stream captures that break, or that miss some of their work.
#include "cases.h"

#include <cublas_v2.h>
#include <thread>

constexpr int COUNT = 1 << 20, BLOCKS = COUNT / 256;

static float *x;
static cudaStream_t stream;

static void begin(unsigned flags, cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal)
{
	CHECK(cudaMalloc(&x, COUNT * sizeof(float)));
	CHECK(cudaStreamCreateWithFlags(&stream, flags));
	fill<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 0);
	scale<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 1);
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaStreamBeginCapture(stream, mode));
	fill<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 1);
}

static void end_and_replay()
{
	cudaGraph_t graph;
	cudaGraphExec_t step;
	float first;

	CHECK(cudaStreamEndCapture(stream, &graph)); // site: end
	CHECK(cudaGraphInstantiate(&step, graph));
	CHECK(cudaDeviceSynchronize());
	for (int i = 0; i < 3; i++)
		CHECK(cudaGraphLaunch(step, stream));
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaMemcpy(&first, x, sizeof(first), cudaMemcpyDeviceToHost));
	CHECK(cudaGraphExecDestroy(step));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaStreamDestroy(stream));
	CHECK(cudaFree(x));
	printf("x[0] = %g\n", first);
}

static void synchronize()
{
	begin(cudaStreamNonBlocking);
	if (!fixed)
		cudaStreamSynchronize(stream); // site: synchronize
	scale<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 2);
	end_and_replay();
}

static void allocation()
{
	float *scratch = nullptr;

	begin(cudaStreamNonBlocking);
	if (fixed)
		CHECK(cudaMallocAsync(&scratch, MIB, stream));
	else
		cudaMalloc(&scratch, MIB); // site: allocation
	fill<<<1, 256, 0, stream>>>(scratch, 256, 0);
	cudaFreeAsync(scratch, stream);
	end_and_replay();
}

static void captured_event()
{
	cudaEvent_t filled;

	CHECK(cudaEventCreate(&filled));
	begin(cudaStreamNonBlocking);
	CHECK(cudaEventRecord(filled, stream));
	if (!fixed)
		cudaEventSynchronize(filled); // site: captured-event
	end_and_replay();
	CHECK(cudaEventDestroy(filled));
}

static void outside_event()
{
	cudaEvent_t loaded;

	CHECK(cudaEventCreate(&loaded));
	CHECK(cudaEventRecord(loaded));
	begin(cudaStreamNonBlocking);
	cudaStreamWaitEvent(stream, loaded, fixed ? cudaEventWaitExternal : 0); // site: outside
	end_and_replay();
	CHECK(cudaEventDestroy(loaded));
}

static void wrong_thread()
{
	begin(cudaStreamNonBlocking,
	      fixed ? cudaStreamCaptureModeRelaxed : cudaStreamCaptureModeGlobal);
	std::thread(end_and_replay).join();
}

static void load_batch(float **batch)
{
	if (cudaHostAlloc(batch, MIB, cudaHostAllocDefault) != cudaSuccess) // site: other-thread
		*batch = nullptr;
}

static void other_thread()
{
	float *batch;

	begin(cudaStreamNonBlocking,
	      fixed ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeGlobal);
	std::thread(load_batch, &batch).join();
	scale<<<BLOCKS, 256, 0, stream>>>(x, COUNT, 2);
	end_and_replay();
	CHECK(cudaFreeHost(batch));
}

static void unjoined()
{
	cudaStream_t side;
	cudaEvent_t forked, joined;

	CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
	CHECK(cudaEventCreate(&forked));
	CHECK(cudaEventCreate(&joined));
	begin(cudaStreamNonBlocking);
	CHECK(cudaEventRecord(forked, stream));
	CHECK(cudaStreamWaitEvent(side, forked));     // site: unjoined
	scale<<<BLOCKS, 256, 0, side>>>(x, COUNT, 2); // site: unjoined
	if (fixed) {
		CHECK(cudaEventRecord(joined, side));
		CHECK(cudaStreamWaitEvent(stream, joined));
	}
	end_and_replay();
	CHECK(cudaEventDestroy(forked));
	CHECK(cudaEventDestroy(joined));
	CHECK(cudaStreamDestroy(side));
}

// The same slip breaks the capture of a blocking stream, and escapes that of a non-blocking one.
static void forget_the_stream(unsigned flags)
{
	begin(flags);
	scale<<<BLOCKS, 256, 0, fixed ? stream : 0>>>(x, COUNT, 2); // site: default-stream
	end_and_replay();
}

static void forget_the_handles_stream()
{
	const float factor = 2;
	cublasHandle_t handle;

	cublasCreate(&handle);
	begin(cudaStreamNonBlocking);
	if (fixed)
		cublasSetStream(handle, stream);
	cublasSscal(handle, COUNT, &factor, x, 1); // site: handle
	end_and_replay();
	cublasDestroy(handle);
}

static void forget_the_memsets_stream()
{
	begin(cudaStreamNonBlocking);
	CHECK(cudaMemsetAsync(x, 0, KIB, fixed ? stream : 0)); // site: memset
	end_and_replay();
}

// Healthy: what runs at once is another thread's, or is only meant to run once.
static void set_up_on_first_use()
{
	const float factor = 2;
	cublasHandle_t handle;
	float *table;

	begin(cudaStreamNonBlocking, cudaStreamCaptureModeRelaxed);
	CHECK(cudaMalloc(&table, KIB));
	CHECK(cudaMemset(table, 0, KIB));
	fill<<<1, 256>>>(table, 256, 3);
	std::thread([table] { scale<<<1, 256>>>(table, 256, 2); }).join();
	cublasCreate(&handle);
	cublasSetStream(handle, stream);
	cublasSscal(handle, COUNT, &factor, x, 1);
	CHECK(cudaMemcpyAsync(x, table, KIB, cudaMemcpyDeviceToDevice, stream));
	end_and_replay();
	cublasDestroy(handle);
	CHECK(cudaFree(table));
}

int main(int count, char **words)
{
	return run_case(count, words,
			{{"synchronize", synchronize},
			 {"allocation", allocation},
			 {"captured-event", captured_event},
			 {"outside-event", outside_event},
			 {"wrong-thread", wrong_thread},
			 {"other-thread", other_thread},
			 {"unjoined", unjoined},
			 {"legacy", [] { forget_the_stream(cudaStreamDefault); }},
			 {"missed", [] { forget_the_stream(cudaStreamNonBlocking); }},
			 {"missed-cublas", forget_the_handles_stream},
			 {"missed-memset", forget_the_memsets_stream},
			 {"set-up", set_up_on_first_use}});
}
