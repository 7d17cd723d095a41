/* How a real driver fails, which the stand-in must match. Each scenario checks its own results. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/program.h"

static int log_lines;

static void count_line(void *data, int level, char *message, size_t length)
{
	REQUIRE(data == &log_lines && level == 0 && message && length);
	log_lines++;
}

static void listen_to_log(void)
{
	CUlogsCallbackHandle handle;

	OK(cuLogsRegisterCallback(count_line, &log_lines, &handle));
}

static void launch_config(long unused)
{
	CUkernel kernel;

	(void)unused;
	start_cuda();
	kernel = load_kernel("empty");
	listen_to_log();
	/* Under culens this asks for the kernel's layout, which must not reach the listener. */
	OK(launch_one(kernel, NULL, NULL));
	REQUIRE(log_lines == 0);
	REQUIRE(cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, NULL, NULL, NULL) == 1);
	REQUIRE(cuLaunchKernel(kernel, 1, 70000, 1, 1, 1, 1, 0, NULL, NULL, NULL) == 1);
	REQUIRE(cuLaunchKernel(kernel, 0, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) == 1);
	REQUIRE(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 100 * KIB, NULL, NULL, NULL) == 1);
	REQUIRE(log_lines >= 4);
	printf("%d lines\n", log_lines);
}

static void kernel_queries(long unused)
{
	size_t offset, size;
	const char *name;
	CUkernel kernel;

	(void)unused;
	start_cuda();
	kernel = load_kernel("mixed");
	listen_to_log();
	OK(cuKernelGetName(&name, kernel));
	OK(cuKernelGetParamInfo(kernel, 3, &offset, &size));
	REQUIRE(!strcmp(name, "mixed") && offset == 56 && size == 8 && log_lines == 0);
	REQUIRE(cuFuncGetName(&name, kernel) == 400 && log_lines > 0);
	log_lines = 0;
	REQUIRE(cuKernelGetParamInfo(kernel, 4, &offset, &size) == 1 && log_lines > 0);
}

static void parameter_limits(long unused)
{
	CUmodule module;

	(void)unused;
	start_cuda();
#define WITH_BYTES(version, bytes)                                                                 \
	PTX_HEADER(version) ".entry k(.param .align 4 .b8 a[" bytes "]) { ret; }"
	OK(cuModuleLoadData(&module, WITH_BYTES("8.0", "4352")));
	REQUIRE(cuModuleLoadData(&module, WITH_BYTES("8.0", "4356")) == 218);
	OK(cuModuleLoadData(&module, WITH_BYTES("8.1", "32764")));
	REQUIRE(cuModuleLoadData(&module, WITH_BYTES("8.1", "32768")) == 218);
}

static void fault(long unused)
{
	CUdeviceptr memory, nowhere = 0x1000;
	int value;

	(void)unused;
	start_cuda();
	OK(cuMemAlloc_v2(&memory, 4));
	OK(launch_one(load_function("store"), NULL, (void *[]){&nowhere}));
	REQUIRE(cuMemcpyDtoH_v2(&value, memory, 4) == 700);
	REQUIRE(cuMemAlloc_v2(&memory, 4) == 700);
}

static void fork_after_init(long unused)
{
	CUdeviceptr memory;
	int status;

	(void)unused;
	start_cuda();
	if (fork() == 0)
		_exit(cuMemAlloc_v2(&memory, 4));
	REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 3);
}

static void *allocate_elsewhere(void *context)
{
	void *host;

	OK(cuCtxSetCurrent(context));
	REQUIRE(cuMemHostAlloc(&host, 64, 0) == 900);
	return NULL;
}

static void broken_capture(long unused)
{
	CUcontext context = start_cuda();
	pthread_t thread;
	CUstream stream;
	CUgraph graph;

	(void)unused;
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	REQUIRE(!pthread_create(&thread, NULL, allocate_elsewhere, context) &&
		!pthread_join(thread, NULL));
	REQUIRE(cuStreamEndCapture(stream, &graph) == 901);
}

/* Under culens, the first launch of each kernel also makes the agent's own calls, in mid-capture.
 */
static void stale_graph(long unused)
{
	CUfunction store, empty;
	CUgraphExec executable;
	CUdeviceptr memory;
	CUstream stream;
	CUgraph graph;
	size_t nodes;

	(void)unused;
	start_cuda();
	store = load_function("store");
	empty = load_function("empty");
	OK(cuMemAlloc_v2(&memory, 256 * MIB));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	OK(launch_one(store, stream, (void *[]){&memory}));
	OK(launch_one(empty, NULL, NULL));
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuGraphGetNodes(graph, NULL, &nodes));
	REQUIRE(nodes == 1);
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	OK(cuMemFree_v2(memory));
	OK(cuGraphLaunch(executable, stream));
	REQUIRE(cuStreamSynchronize(stream) == 700);
}

static const struct scenario scenarios[] = {
	{"launch_config", launch_config},	{"kernel_queries", kernel_queries},
	{"parameter_limits", parameter_limits}, {"fault", fault},
	{"fork_after_init", fork_after_init},	{"broken_capture", broken_capture},
	{"stale_graph", stale_graph},
};

SCENARIO_MAIN(scenarios)
