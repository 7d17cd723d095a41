/* Programs for --sync and --inject, which change what calls return. They print the results. */
#include <pthread.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/program.h"

static CUgraphExec graph_of(CUfunction function, CUstream stream, void **params)
{
	CUgraphExec executable;
	CUgraph graph;

	OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	OK(launch_one(function, stream, params));
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	return executable;
}

static NEVER_INLINE void store_to(CUdeviceptr address, CUkernel kernel, CUstream stream, long way)
{
	CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = stream};
	void *params[] = {&address};
	CUresult result;

	if (way == 0)
		result = launch_one(kernel, stream, params);
	else if (way == 1)
		result = cuLaunchKernelEx(&config, kernel, params, NULL);
	else if (way == 2)
		result = cuLaunchKernel_ptsz(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL);
	else
		result = cuGraphLaunch(graph_of(kernel, stream, params), stream);
	printf("%d\n", result);
}

/* With 4 added to the way, the launch that faults is the kernel's first. */
static void fault(long way)
{
	CUdeviceptr memory;
	CUstream stream;
	CUkernel store;

	start_cuda();
	store = load_kernel("store");
	OK(cuMemAlloc_v2(&memory, 4));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	for (int i = 0; way < 4 && i < 2; i++)
		store_to(memory, store, stream, way);
	store_to(0x1000, store, stream, way % 4); /* site: fault */
	printf("%d\n", cuCtxSynchronize());
}

struct bystander {
	CUcontext context;
	CUkernel kernel;
	CUstream stream;
};

static void *launch_elsewhere(void *context)
{
	const struct bystander *bystander = context;
	int mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

	OK(cuCtxSetCurrent(bystander->context));
	OK(launch_one(bystander->kernel, bystander->stream, NULL));
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
	return NULL;
}

/* During one capture: a launch into it, and one on another stream from each of two threads. */
static void capture(long flags)
{
	struct bystander bystander = {start_cuda(), load_kernel("empty"), NULL};
	pthread_t thread;
	CUstream stream;
	CUgraph graph;
	size_t nodes;

	OK(cuStreamCreate(&stream, flags));
	OK(cuStreamCreate(&bystander.stream, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	OK(launch_one(bystander.kernel, stream, NULL));
	launch_elsewhere(&bystander);
	REQUIRE(!pthread_create(&thread, NULL, launch_elsewhere, &bystander) &&
		!pthread_join(thread, NULL));
	if (flags == CU_STREAM_NON_BLOCKING)
		OK(launch_one(bystander.kernel, NULL, NULL));
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuGraphGetNodes(graph, NULL, &nodes));
	REQUIRE(nodes == 1);
}

static void *allocate(void *count)
{
	start_cuda();
	for (long i = 0; i < (long)count; i++) {
		CUdeviceptr memory = 0;
		CUresult result = cuMemAlloc_v2(&memory, 4096); /* site: allocate */

		REQUIRE(!result == !!memory);
		printf("%d\n", result);
		if (!result)
			OK(cuMemFree_v2(memory));
	}
	return NULL;
}

static void allocations(long count)
{
	allocate((void *)count);
}

static void in_two_threads(long count)
{
	pthread_t thread;

	allocate((void *)count);
	REQUIRE(!pthread_create(&thread, NULL, allocate, (void *)count) &&
		!pthread_join(thread, NULL));
}

/* These two calls need no context, which the child of a fork cannot have. */
static void in_parent_and_child(long unused)
{
	int version;

	(void)unused;
	printf("%d\n", cuDriverGetVersion(&version));
	if (fork() > 0)
		wait(NULL);
	for (int i = 0; i < 2; i++)
		printf("%d\n", cuDriverGetVersion(&version));
}

static NEVER_INLINE void serve(bool forgets)
{
	CUdeviceptr input, output;

	OK(cuMemAlloc_v2(&input, MIB)); /* site: forgotten */
	if (cuMemAlloc_v2(&output, MIB)) {
		if (!forgets)
			OK(cuMemFree_v2(input));
		return;
	}
	OK(cuMemFree_v2(output));
	OK(cuMemFree_v2(input));
}

static void error_path(long forgets)
{
	start_cuda();
	for (int i = 0; i < 100; i++)
		serve(forgets);
}

/* It looks at no result. */
static void careless(long unused)
{
	CUdeviceptr memory = 0;
	CUstream stream = NULL;
	CUevent event = NULL;

	(void)unused;
	start_cuda();
	cuStreamCreate(&stream, 0);
	cuEventCreate(&event, 0); /* site: unchecked */
	cuMemAlloc_v2(&memory, 4096);
	printf("%d\n", launch_one(load_kernel("store"), stream, (void *[]){&memory}));
	printf("%d\n", cuEventRecord(event, stream));
	printf("%d\n", cuStreamSynchronize(stream));
	printf("%d\n", cuStreamQuery(stream));
	printf("%d\n", cuMemFree_v2(memory));
}

static const struct scenario scenarios[] = {
	{"allocations", allocations},
	{"in_two_threads", in_two_threads},
	{"in_parent_and_child", in_parent_and_child},
	{"error_path", error_path},
	{"careless", careless},
	{"fault", fault},
	{"capture", capture},
};

SCENARIO_MAIN(scenarios)
