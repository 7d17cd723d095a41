// Leaks and bad frees through the runtime API. Build with: nvcc -g -arch=native -lcuda
// Tests find the line that a finding should name by the `site` comment at its end.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),    \
			exit(99)))
#define OK(call) REQUIRE((int)(call) == 0)
#define REFUSED(call) REQUIRE((call) != cudaSuccess && cudaGetLastError() != cudaSuccess)

constexpr size_t KIB = 1024, MIB = 1024 * KIB;
constexpr int STREAMS = 8;

static const char ptx[] =
	".version 7.0\n.target sm_70\n.address_size 64\n.entry empty() { ret; }\n";

// Used throughout and never released, as many healthy programs do.
static float *global_buffer;
static cudaStream_t streams[STREAMS];

__global__ void fill(float *x, size_t count)
{
	for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
	     i += gridDim.x * blockDim.x)
		x[i] = i % 7;
}

__global__ void smooth(float *to, size_t to_count, const float *from, size_t from_count)
{
	for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < to_count;
	     i += gridDim.x * blockDim.x) {
		float sum = 0;

		for (size_t tap = 0; tap < 32; tap++)
			sum += from[(i + tap) % from_count];
		to[i] = sum / 32;
	}
}

static void start()
{
	OK(cudaMalloc(&global_buffer, 16 * MIB)); // site: global
	for (cudaStream_t &stream : streams)
		OK(cudaStreamCreate(&stream)); // site: streams
}

static void work(cudaStream_t stream)
{
	fill<<<256, 256, 0, stream>>>(global_buffer, 16 * MIB / sizeof(float));
	OK(cudaGetLastError());
	OK(cudaStreamSynchronize(stream));
}

static void use_buffer(cudaStream_t stream, bool release)
{
	float *buffer;

	OK(cudaMalloc(&buffer, MIB)); // site: buffer
	fill<<<256, 256, 0, stream>>>(buffer, MIB / sizeof(float));
	if (release)
		OK(cudaFree(buffer));
}

static void use_event(cudaStream_t stream, bool release)
{
	cudaEvent_t event;

	OK(cudaEventCreate(&event)); // site: event
	OK(cudaEventRecord(event, stream));
	if (release)
		OK(cudaEventDestroy(event));
}

static void use_module(cudaStream_t, bool release)
{
	CUmodule module;

	OK(cuModuleLoadData(&module, ptx)); // site: module
	if (release)
		OK(cuModuleUnload(module));
}

static void use_graph_memory(cudaStream_t stream, bool release)
{
	cudaGraphExec_t executable;
	cudaGraph_t graph;
	float *memory;

	OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	OK(cudaMallocAsync(&memory, 2 * MIB, stream)); // site: graph-memory
	fill<<<256, 256, 0, stream>>>(memory, 2 * MIB / sizeof(float));
	OK(cudaStreamEndCapture(stream, &graph));
	OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
	OK(cudaGraphLaunch(executable, stream)); // site: graph-launch
	OK(cudaStreamSynchronize(stream));
	OK(cudaGraphExecDestroy(executable));
	OK(cudaGraphDestroy(graph));
	if (release)
		OK(cudaFree(memory));
}

static void (*const uses[])(cudaStream_t, bool) = {use_buffer, use_event, use_module,
						   use_graph_memory};

static void loop(long count, bool release)
{
	for (long i = 0; i < count; i++) {
		for (auto use : uses)
			use(streams[i % STREAMS], release);
		work(streams[i % STREAMS]);
	}
}

static void phases(long count)
{
	for (auto use : uses) {
		for (long i = 0; i < count; i++) {
			use(streams[i % STREAMS], false);
			work(streams[i % STREAMS]);
		}
	}
}

// Every input leaks, every other output, and no scratch buffer.
static void buffers(long count)
{
	const size_t scratch_count = 4 * MIB / sizeof(float), output_count = MIB / sizeof(float);

	for (long i = 0; i < count; i++) {
		size_t input_count = 25000 * (1 + i % 4);
		cudaStream_t stream = streams[i % STREAMS];
		float *input, *scratch, *output;

		OK(cudaMalloc(&input, input_count * sizeof(float)));	 // site: input
		OK(cudaMalloc(&scratch, scratch_count * sizeof(float))); // site: scratch
		OK(cudaMalloc(&output, output_count * sizeof(float)));	 // site: output
		fill<<<256, 256, 0, stream>>>(input, input_count);
		smooth<<<256, 256, 0, stream>>>(scratch, scratch_count, input, input_count);
		smooth<<<256, 256, 0, stream>>>(output, output_count, scratch, scratch_count);
		work(stream);
		OK(cudaFree(scratch));
		if (i % 2)
			OK(cudaFree(output));
	}
	// compute-sanitizer looks for leaks only when the context is destroyed.
	OK(cudaDeviceReset());
}

static void bad_frees()
{
	char *twice, *pinned, *whole;

	OK(cudaMalloc(&twice, MIB)); // site: twice-allocation
	OK(cudaFree(twice));	     // site: twice-first
	REFUSED(cudaFree(twice));    // site: twice-second

	OK(cudaMallocHost(&pinned, MIB)); // site: wrong-allocation
	REFUSED(cudaFree(pinned));	  // site: wrong-free
	OK(cudaFreeHost(pinned));

	OK(cudaMalloc(&whole, MIB));	    // site: interior-allocation
	REFUSED(cudaFree(whole + 4 * KIB)); // site: interior-free
	OK(cudaFree(whole));
}

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";
	long number = count > 2 ? strtol(words[2], nullptr, 10) : 0;

	start();
	// A kernel's first launch loads it, which is better done outside a capture.
	work(streams[0]);
	if (!strcmp(mode, "loop") || !strcmp(mode, "healthy")) {
		loop(number, !strcmp(mode, "healthy"));
	} else if (!strcmp(mode, "phases")) {
		phases(number);
	} else if (!strcmp(mode, "buffers")) {
		buffers(number);
	} else if (!strcmp(mode, "bad-frees")) {
		bad_frees();
	} else {
		fputs("usage: leaks loop|phases|buffers|healthy N, or leaks bad-frees\n", stderr);
		return 98;
	}
	puts("done");
	return 0;
}
