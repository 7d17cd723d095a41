/* Launches that break a limit, and memory that runs out. */
#include "base/device_code.h"
#include "standin/cudnn/cudnn_api.h"
#include "tests/programs/program.h"

#define GIB (1024 * MIB)

#define LIMITED                                                                                    \
	".version 8.1\n.target sm_90\n.address_size 64\n"                                          \
	".entry plain(.param .u32 n) { ret; }\n"                                                   \
	".entry other(.param .u32 n) { ret; }\n"                                                   \
	".entry greedy(.param .u32 n) .maxnreg 162 { ret; }\n"                                     \
	".entry bounded(.param .u32 n) .maxntid 128 { ret; }\n"                                    \
	".entry tiled(.param .u32 n) { .shared .b8 tile[8192]; ret; }\n"                           \
	".entry paired(.param .u32 n) .reqnctapercluster 2 { ret; }\n"

static int number;
static void *params[] = {&number};

/* With `as_kernel`, a CUkernel, as the runtime has. */
static CUfunction load(const char *name, bool as_kernel)
{
	CUfunction function;
	CUmodule module;

	if (as_kernel) {
		OK(cuLibraryLoadData(&module, LIMITED, NULL, NULL, 0, NULL, NULL, 0));
		OK(cuLibraryGetKernel(&function, module, name));
	} else {
		OK(cuModuleLoadData(&module, LIMITED));
		OK(cuModuleGetFunction(&function, module, name));
	}
	return function;
}

static NEVER_INLINE CUresult submit(const char *way, CUfunction f, const unsigned *n)
{
	const unsigned unused_axis = strcmp(way, "ex-only-x") != 0;
	CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
				     {.clusterDim = {n[7], unused_axis, unused_axis}}};
	CUlaunchConfig ex = {n[0], n[1], n[2], n[3], n[4], n[5], n[6], NULL, &cluster, n[7] != 0};
	CUDA_KERNEL_NODE_PARAMS node = {f,    n[0], n[1],   n[2], n[3], n[4],
					n[5], n[6], params, 0,	  0,	0};
	volatile CUresult result;
	CUgraphNode added;
	CUgraph graph;

	if (!strncmp(way, "ex", 2)) {
		result = cuLaunchKernelEx(&ex, f, params, NULL); /* site: ex */
	} else if (!strcmp(way, "cooperative")) {
		result = cuLaunchCooperativeKernel(f, n[0], n[1], n[2], n[3], n[4], n[5], n[6], 0,
						   params);
	} else if (!strcmp(way, "node")) {
		OK(cuGraphCreate(&graph, 0));
		result = cuGraphAddKernelNode_v2(&added, graph, NULL, 0, &node);
		OK(cuGraphDestroy(graph));
	} else {
		result = cuLaunchKernel(f, n[0], n[1], n[2], n[3], n[4], n[5], n[6], 0, params, 0);
	}
	return result;
}

/* Each line of stdin is WAY KERNEL GRID BLOCK SHARED CLUSTER, and gets a line with its result. */
static void launch(long as_kernel)
{
	char way[16], name[16];
	unsigned n[8];

	start_cuda();
	/* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion) */
	while (scanf("%15s %15s %u %u %u %u %u %u %u %u", way, name, n, n + 1, n + 2, n + 3, n + 4,
		     n + 5, n + 6, n + 7) == 10)
		printf("%d\n", submit(way, load(name, as_kernel), n));
}

static CUresult run(CUfunction function, unsigned threads, unsigned shared)
{
	return submit("plain", function, (unsigned[]){1, 1, 1, threads, 1, 1, shared, 0});
}

static void unchecked(long steps)
{
	CUfunction f;

	start_cuda();
	f = load("plain", true);
	/* A kernel that is known takes the agent's shortcut. */
	OK(run(f, 32, 0));
	for (number = 0; number < steps; number++)
		cuLaunchKernel(f, 4, 1, 1, 2048, 1, 1, 0, NULL, params, NULL); /* site: unchecked */
	OK(cuCtxSynchronize());
}

static void checked(long status)
{
	start_cuda();
	REQUIRE(run(load("plain", true), 2048, 0));
	OK(cuCtxSynchronize());
	exit(status);
}

/* 0 tries the same work again; 1 goes on to other work, and 2 to another kernel. */
static void tune(long then)
{
	CUfunction greedy, other;

	start_cuda();
	greedy = load("greedy", true);
	other = load("other", true);
	REQUIRE(run(greedy, 2048, 0) && run(greedy, 1024, 0) && run(greedy, 512, 0));
	number += then == 1;
	OK(run(then == 2 ? other : greedy, 256, 0));
}

static void opt_in(long bytes)
{
	const int limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	CUkernel kernel;

	start_cuda();
	kernel = load("tiled", true);
	cuKernelSetAttribute(limit, bytes, kernel, 0); /* site: opt-in */
	run(kernel, 32, bytes);
	OK(cuCtxSynchronize());
}

static void opt_in_less(long unused)
{
	const int limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	CUfunction function;
	int bytes = 256 * KIB;

	(void)unused;
	start_cuda();
	function = load("tiled", false);
	while (cuFuncSetAttribute(function, limit, bytes))
		bytes /= 2;
	OK(run(function, 32, bytes));
}

/* The agent's questions are asked in mid-capture, of a launch elsewhere. */
static void beside_capture(long unused)
{
	CUfunction function;
	CUstream stream;
	CUgraph graph;
	int mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

	(void)unused;
	start_cuda();
	function = load("plain", true);
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(stream, mode));
	REQUIRE(run(function, 2048, 0) == CUDA_ERROR_INVALID_VALUE);
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

#define ENTRY(kind, number, bits)                                                                  \
	{                                                                                          \
		kind, FATBIN_ENTRY_VERSION, sizeof(struct entry_header), .sm = (number),           \
									 .flags = (bits)           \
	}

static const struct {
	char start[8];
	uint64_t size;
	struct entry_header entries[4];
} fatbin = {"\x50\xed\x55\xba\x01\x00\x10\x00",
	    sizeof(fatbin.entries),
	    {ENTRY(FATBIN_KIND_CUBIN, 80, 0), ENTRY(FATBIN_KIND_PTX, 120, 0),
	     ENTRY(FATBIN_KIND_CUBIN, 100, FATBIN_FLAG_ACCELERATED),
	     ENTRY(FATBIN_KIND_CUBIN, 75, 0)}};

static void no_image(long unused)
{
	CUlibrary library;
	CUkernel kernel;

	(void)unused;
	start_cuda();
	OK(cuLibraryLoadData(&library, &fatbin, NULL, NULL, 0, NULL, NULL, 0));
	REQUIRE(cuLibraryGetKernel(&kernel, library, SAXPY)); /* site: no-image */
	REQUIRE(cuLibraryGetKernel(&kernel, library, "another"));
	OK(cuCtxSynchronize());
}

static void no_module(long status)
{
	CUmodule module;

	start_cuda();
	REQUIRE(cuModuleLoadData(&module, &fatbin)); /* site: no-module */
	load("plain", false);
	exit(status);
}

/* Of the stand-in's 4 GiB, a context has 256 MiB. What is held at the end is not what was. */
static void exhaust(long status)
{
	CUdeviceptr weights, layers[4], scores, pooled;

	start_cuda();
	OK(cuMemAlloc_v2(&weights, GIB)); /* site: weights */
	for (volatile size_t i = 0; i < ARRAY_SIZE(layers); i++)
		OK(cuMemAlloc_v2(&layers[i], 512 * MIB)); /* site: layers */
	OK(cuMemAllocAsync(&pooled, 2 * MIB, NULL));
	REQUIRE(cuMemAlloc_v2(&scores, GIB)); /* site: scores */
	for (size_t i = 0; i < ARRAY_SIZE(layers); i++)
		OK(cuMemFree_v2(layers[i]));
	exit(status);
}

static void make_do(long status)
{
	CUdeviceptr workspace;

	start_cuda();
	for (volatile size_t bytes = 16 * GIB; cuMemAlloc_v2(&workspace, bytes); bytes /= 2)
		continue;
	exit(status);
}

static void ignore(long unused)
{
	CUdeviceptr memory = 0;

	(void)unused;
	start_cuda();
	REQUIRE(cuMemAlloc_v2(&memory, 5 * GIB));
	REQUIRE(cuMemsetD8_v2(memory, 0, 64));
}

static void ask(long way)
{
	CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
					  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
	CUDA_ARRAY_DESCRIPTOR shape = {32768, 32768, CU_AD_FORMAT_FLOAT, 2};
	CUdeviceptr memory;
	CUarray array;
	size_t pitch;
	void *host;

	start_cuda();
	OK(cuMemHostAlloc(&host, 3 * MIB, 0)); /* site: pinned */
	REQUIRE(way == 0   ? cuMemAllocAsync(&memory, 8 * GIB, NULL)
		: way == 1 ? cuMemCreate(&memory, 8 * GIB, &properties, 0)
		: way == 2 ? cuMemAllocPitch_v2(&memory, &pitch, MIB, 8 * KIB, 4)
		: way == 3 ? cuArrayCreate_v2(&array, &shape)
		: way == 4 ? cuMemHostAlloc(&host, MIB * GIB, 0)
			   : cuMemAlloc_v2(&memory, -4096));
	exit(1);
}

static void hoard_handles(long unused)
{
	size_t available;
	CUdeviceptr all;
	cudnnHandle_t handle;

	(void)unused;
	start_cuda();
	OK(cuMemGetInfo_v2(&available, NULL));
	OK(cuMemAlloc_v2(&all, available - 64 * MIB));
	while (!cudnnCreate(&handle)) /* site: handles */
		continue;
	exit(1);
}

static const struct scenario scenarios[] = {
	{"launch", launch},
	{"unchecked", unchecked},
	{"checked", checked},
	{"tune", tune},
	{"opt_in", opt_in},
	{"opt_in_less", opt_in_less},
	{"beside_capture", beside_capture},
	{"no_image", no_image},
	{"no_module", no_module},
	{"exhaust", exhaust},
	{"make_do", make_do},
	{"ignore", ignore},
	{"ask", ask},
	{"hoard_handles", hoard_handles},
};

SCENARIO_MAIN(scenarios)
