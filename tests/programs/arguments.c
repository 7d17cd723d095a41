/* Each scenario makes calls, and prints the lines that it expects of `culens trace`. */
#include <sys/mman.h>

#include "tests/programs/program.h"

#define SUCCESS " = CUDA_SUCCESS"
#define INVALID " = CUDA_ERROR_INVALID_VALUE"
#define EXPECT(call, ...) ((void)(call), printf(__VA_ARGS__), putchar('\n'))
#define ONE_THREAD "grid=(1,1,1), block=(1,1,1)"

/* The trace is compared from here on. */
static void begin(void)
{
	OK(cuProfilerStart());
}

static void scalars(long unused)
{
	unsigned flags = 0;
	size_t size = 0;
	CUdeviceptr memory = 0, odd = 0;
	const char *error;
	void *host = NULL;
	char name[100];
	int value = 0;

	(void)unused;
	start_cuda();
	begin();
	EXPECT(cuMemAlloc_v2(&memory, 4 * MIB),
	       "cuMemAlloc_v2(dptr -> %#llx, bytesize=4 MiB)" SUCCESS, memory);
	EXPECT(cuMemAlloc_v2(&odd, 1000), "cuMemAlloc_v2(dptr -> %#llx, bytesize=1000)" SUCCESS,
	       odd);
	EXPECT(cuMemAlloc_v2(&odd, 1UL << 44),
	       "cuMemAlloc_v2(dptr=%p, bytesize=16 TiB) = CUDA_ERROR_OUT_OF_MEMORY", (void *)&odd);
	EXPECT(cuMemHostAlloc(&host, 64, 3),
	       "cuMemHostAlloc(pp -> %p, bytesize=64, Flags=CU_MEMHOSTALLOC_PORTABLE|CU_MEMHOSTALLOC_DEVICEMAP)" SUCCESS,
	       host);
	EXPECT(cuMemsetD8_v2(memory, 0xab, 16),
	       "cuMemsetD8_v2(dstDevice=%#llx, uc=0xab, N=16)" SUCCESS, memory);
	EXPECT(cuDeviceGetName(name, sizeof(name), 0),
	       "cuDeviceGetName(name -> \"%s\", len=100, dev=0)" SUCCESS, name);
	EXPECT(cuDeviceGet(&value, -3),
	       "cuDeviceGet(device=%p, ordinal=-3) = CUDA_ERROR_INVALID_DEVICE", (void *)&value);
	EXPECT(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0),
	       "cuDeviceGetAttribute(pi -> 32, attrib=CU_DEVICE_ATTRIBUTE_WARP_SIZE, dev=0)" SUCCESS);
	EXPECT(cuDeviceGetAttribute(&value, 9999, 0),
	       "cuDeviceGetAttribute(pi=%p, attrib=9999, dev=0)" INVALID, (void *)&value);
	EXPECT(cuDevicePrimaryCtxGetState(0, &flags, &value),
	       "cuDevicePrimaryCtxGetState(dev=0, flags -> CU_CTX_SCHED_AUTO, active -> 1)" SUCCESS);
	EXPECT(cuMemGetInfo_v2(NULL, NULL), "cuMemGetInfo_v2(free=NULL, total=NULL)" SUCCESS);
	EXPECT(cuGetErrorName(2, &error),
	       "cuGetErrorName(error=CUDA_ERROR_OUT_OF_MEMORY, pStr -> \"CUDA_ERROR_OUT_OF_MEMORY\")" SUCCESS);
	EXPECT(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory),
	       "cuPointerGetAttribute(data -> CU_MEMORYTYPE_DEVICE, attribute=CU_POINTER_ATTRIBUTE_MEMORY_TYPE, ptr=%#llx)" SUCCESS,
	       memory);
	EXPECT(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory),
	       "cuPointerGetAttribute(data -> 4 MiB, attribute=CU_POINTER_ATTRIBUTE_RANGE_SIZE, ptr=%#llx)" SUCCESS,
	       memory);
	EXPECT(cuPointerGetAttributes(
		       2,
		       (int[]){CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
		       (void *[]){&size, &value}, memory),
	       "cuPointerGetAttributes(numAttributes=2, attributes=[CU_POINTER_ATTRIBUTE_RANGE_SIZE, "
	       "CU_POINTER_ATTRIBUTE_MEMORY_TYPE], data -> [4 MiB, CU_MEMORYTYPE_DEVICE], ptr=%#llx)" SUCCESS,
	       memory);
	EXPECT(cuMemFree_v2(memory), "cuMemFree_v2(dptr=%#llx)" SUCCESS, memory);
	EXPECT(cuMemFree_v2(memory), "cuMemFree_v2(dptr=%#llx)" INVALID, memory);
}

static void handles(long unused)
{
	CUcontext context = start_cuda();
	CUstream first, second;
	CUevent event;

	(void)unused;
	begin();
	EXPECT(cuCtxGetCurrent(&context), "cuCtxGetCurrent(pctx -> ctx#1)" SUCCESS);
	EXPECT(cuStreamCreate(&first, 0),
	       "cuStreamCreate(phStream -> stream#1, Flags=CU_STREAM_DEFAULT)" SUCCESS);
	EXPECT(cuStreamCreate(&second, 1),
	       "cuStreamCreate(phStream -> stream#2, Flags=CU_STREAM_NON_BLOCKING)" SUCCESS);
	EXPECT(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING),
	       "cuEventCreate(phEvent -> event#1, Flags=CU_EVENT_BLOCKING_SYNC|CU_EVENT_DISABLE_TIMING)" SUCCESS);
	EXPECT(cuEventRecord(event, second), "cuEventRecord(event#1, stream#2)" SUCCESS);
	EXPECT(cuStreamSynchronize(NULL), "cuStreamSynchronize(stream#0)" SUCCESS);
	EXPECT(cuStreamSynchronize_ptsz((CUstream)2),
	       "cuStreamSynchronize_ptsz(CU_STREAM_PER_THREAD)" SUCCESS);
	EXPECT(cuStreamDestroy_v2(first), "cuStreamDestroy_v2(stream#1)" SUCCESS);
	/* The driver gives the same address again, but it is another stream. */
	EXPECT(cuStreamCreate(&first, 0),
	       "cuStreamCreate(phStream -> stream#3, Flags=CU_STREAM_DEFAULT)" SUCCESS);
	EXPECT(cuStreamSynchronize(first), "cuStreamSynchronize(stream#3)" SUCCESS);
}

static void structs(long unused)
{
	static char host[4][8][64];
	CUDA_MEMCPY3D copy = {
		.src = {.memory_type = CU_MEMORYTYPE_HOST, .host = host, .pitch = 64, .height = 8},
		.dst = {.memory_type = CU_MEMORYTYPE_DEVICE, .y = 1, .pitch = 1024, .height = 16},
		.WidthInBytes = 64,
		.Height = 8,
		.Depth = 4,
	};

	(void)unused;
	start_cuda();
	OK(cuMemAlloc_v2(&copy.dst.device, MIB));
	begin();
	EXPECT(cuMemcpy3D_v2(&copy),
	       "cuMemcpy3D_v2(pCopy={srcXInBytes=0, srcY=0, srcZ=0, srcLOD=0, "
	       "srcMemoryType=CU_MEMORYTYPE_HOST, srcHost=%p, srcPitch=64, srcHeight=8, "
	       "dstXInBytes=0, dstY=1, dstZ=0, dstLOD=0, dstMemoryType=CU_MEMORYTYPE_DEVICE, "
	       "dstDevice=%#llx, dstPitch=1 KiB, dstHeight=16, WidthInBytes=64, Height=8, Depth=4})" SUCCESS,
	       (void *)host, copy.dst.device);
}

static void launches(long unused)
{
	struct {
		int n;
		float a;
		uint64_t x, y;
	} block = {-7, 0.1F, 0x7f0000001000, 0};
	size_t size = sizeof(block);
	void *params[] = {&block.n, &block.a, &block.x, &block.y};
	void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
			 CU_LAUNCH_PARAM_END};
	CUlaunchAttribute priority = {CU_LAUNCH_ATTRIBUTE_PRIORITY, {.priority = -1}};
	CUlaunchConfig config = {2, 3, 4, 32, 2, 1, 2048, NULL, &priority, 1};
	static uint64_t words[4096] = {1, 2, 0xabc, 4};
	CUfunction function, kernel, empty, mixed, huge;

	(void)unused;
	start_cuda();
	function = load_function(SAXPY);
	kernel = load_kernel(SAXPY);
	empty = load_kernel("empty");
	mixed = load_function("mixed");
	huge = load_function("huge");
	OK(cuStreamCreate(&config.hStream, 0));
	begin();
#define PARAMS "params=[-7, 0.1, 0x7f0000001000, NULL])"
	EXPECT(cuLaunchKernel(function, 4096, 1, 1, 256, 1, 1, 0, config.hStream, params, NULL),
	       "cuLaunchKernel(saxpy, grid=(4096,1,1), block=(256,1,1), stream#1, " PARAMS SUCCESS);
	EXPECT(launch_one(kernel, NULL, params),
	       "cuLaunchKernel(saxpy, " ONE_THREAD ", stream#0, " PARAMS SUCCESS);
	EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra),
	       "cuLaunchKernel(saxpy, " ONE_THREAD
	       ", stream#0, params=[-7, 0.1, 0x7f0000001000, NULL], extra=%p)" SUCCESS,
	       (void *)extra);
	EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, NULL, params, NULL),
	       "cuLaunchKernel(saxpy, grid=(1,1,1), block=(2048,1,1), stream#0, " PARAMS INVALID);
	EXPECT(cuLaunchKernelEx(&config, kernel, params, NULL),
	       "cuLaunchKernelEx(config={grid=(2,3,4), block=(32,2,1), sharedMemBytes=2 KiB, stream#1, "
	       "attrs=[{id=CU_LAUNCH_ATTRIBUTE_PRIORITY, value={priority=-1}}], numAttrs=1}, saxpy, " PARAMS
		       SUCCESS);
	/* A kernel's first launch and its later ones are recorded by different code. */
	for (int again = 0; again < 2; again++) {
		EXPECT(launch_one(empty, NULL, NULL),
		       "cuLaunchKernel(empty, " ONE_THREAD ", stream#0, params=[])" SUCCESS);
		EXPECT(launch_one(mixed, NULL, (void *[]){words, words, words + 1, &block.x}),
		       "cuLaunchKernel(mixed, " ONE_THREAD
		       ", stream#0, params=[1, {0x1 0x2 0xabc ... 32 bytes}, 2, 0x7f0000001000])" SUCCESS);
		EXPECT(launch_one(huge, NULL, (void *[]){words}),
		       "cuLaunchKernel(huge, " ONE_THREAD
		       ", stream#0, params=[{0x1 0x0 0x2 0x0 0xabc 0x0 ... 32764 bytes}])" SUCCESS);
	}
}

/* An unloaded kernel's handle comes back as another kernel, with other parameters. */
static void reloads(long unused)
{
	static const char *const names[] = {"before", "after"};
	static const char *const images[] = {
		PTX_HEADER("7.0") ".entry before(.param .u32 a, .param .u32 b) { ret; }",
		PTX_HEADER("7.0") ".entry after(.param .u32 a) { ret; }",
	};
	int five = 5;

	(void)unused;
	start_cuda();
	begin();
	for (int i = 0; i < 2; i++) {
		void *params[] = {&five, i ? (void *)8 : &five};
		CUfunction function;
		CUmodule module;

		EXPECT(cuModuleLoadData(&module, images[i]),
		       "cuModuleLoadData(module -> module#%d, image=%p)" SUCCESS, i + 1,
		       (void *)images[i]);
		EXPECT(cuModuleGetFunction(&function, module, names[i]),
		       "cuModuleGetFunction(hfunc -> %s, module#%d, name=\"%s\")" SUCCESS, names[i],
		       i + 1, names[i]);
		EXPECT(launch_one(function, NULL, params),
		       "cuLaunchKernel(%s, " ONE_THREAD ", stream#0, params=[%s])" SUCCESS,
		       names[i], i ? "5" : "5, 5");
		EXPECT(cuModuleUnload(module), "cuModuleUnload(module#%d)" SUCCESS, i + 1);
	}
}

static void graphs(long unused)
{
	CUDA_KERNEL_NODE_PARAMS launch = {NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL, NULL};
	CUgraphNode nodes[8];
	size_t count = 8;
	CUgraph graph;
	uint64_t to = 0x7f0000002000;

	(void)unused;
	start_cuda();
	launch.func = load_function("store");
	launch.kernelParams = (void *[]){&to};
	begin();
#define NODE "nodeParams={store, " ONE_THREAD ", params=[0x7f0000002000], kern=NULL, ctx=NULL})"
	EXPECT(cuGraphCreate(&graph, 0), "cuGraphCreate(phGraph -> graph#1, flags=0)" SUCCESS);
	EXPECT(cuGraphAddKernelNode_v2(&nodes[0], graph, NULL, 0, &launch),
	       "cuGraphAddKernelNode_v2(phGraphNode -> node#1, graph#1, dependencies=NULL, numDependencies=0, " NODE
		       SUCCESS);
	/* The output overwrites the input. */
	EXPECT(cuGraphAddKernelNode_v2(&nodes[0], graph, nodes, 1, &launch),
	       "cuGraphAddKernelNode_v2(phGraphNode -> node#2, graph#1, dependencies=[node#1], numDependencies=1, " NODE
		       SUCCESS);
	EXPECT(cuGraphGetNodes(graph, nodes, &count),
	       "cuGraphGetNodes(graph#1, nodes -> [node#1, node#2], numNodes -> 2)" SUCCESS);
}

/* The driver refuses each of these before it touches the pointer, so the agent must not either. */
static void bad_pointers(long unused)
{
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *forbidden = pages + 4096;
	CUfunction function, out;
	CUmodule module;

	(void)unused;
	REQUIRE(pages != MAP_FAILED && !mprotect(forbidden, 4096, PROT_NONE));
	memset(pages, 'x', 4096);
	start_cuda();
	OK(cuModuleLoadData(&module, PTX));
	OK(cuModuleGetFunction(&function, module, SAXPY));
	begin();
	EXPECT(cuMemAlloc_v2(NULL, 8), "cuMemAlloc_v2(dptr=NULL, bytesize=8)" INVALID);
	EXPECT(cuCtxGetDevice(NULL), "cuCtxGetDevice(device=NULL)" INVALID);
	EXPECT(cuMemcpy3D_v2(NULL), "cuMemcpy3D_v2(pCopy=NULL)" INVALID);
	EXPECT(cuDeviceGetName(forbidden, 10, 77),
	       "cuDeviceGetName(name=%p, len=10, dev=77) = CUDA_ERROR_INVALID_DEVICE",
	       (void *)forbidden);
	EXPECT(cuModuleGetFunction(NULL, module, forbidden - 3),
	       "cuModuleGetFunction(hfunc=NULL, module#1, name=%p)" INVALID,
	       (void *)(forbidden - 3));
	EXPECT(cuModuleGetFunction(&out, module, "\033[2J\"\n\xff"),
	       "cuModuleGetFunction(hfunc=%p, module#1, name=\"\\x1b[2J\\\"\\n\\xff\") = CUDA_ERROR_NOT_FOUND",
	       (void *)&out);
	EXPECT(launch_one(NULL, NULL, (void **)forbidden),
	       "cuLaunchKernel(f=NULL, " ONE_THREAD
	       ", stream#0, kernelParams=%p) = CUDA_ERROR_INVALID_HANDLE",
	       (void *)forbidden);
	EXPECT(launch_one(function, NULL, NULL),
	       "cuLaunchKernel(saxpy, " ONE_THREAD ", stream#0, kernelParams=NULL)" INVALID);
	/* A wild handle; an array that ends in a forbidden page; and one of wild pointers. */
	EXPECT(cuCtxSetCurrent(NULL), "cuCtxSetCurrent(ctx=NULL)" SUCCESS);
	EXPECT(launch_one((CUfunction)forbidden, NULL, NULL),
	       "cuLaunchKernel(f=%p, " ONE_THREAD
	       ", stream#0, kernelParams=NULL) = CUDA_ERROR_INVALID_CONTEXT",
	       (void *)forbidden);
	for (char *params = forbidden - 8; params >= pages; params -= 4088)
		EXPECT(launch_one(function, NULL, (void **)params),
		       "cuLaunchKernel(saxpy, " ONE_THREAD
		       ", stream#0, kernelParams=%p) = CUDA_ERROR_INVALID_CONTEXT",
		       (void *)params);
}

static const struct scenario scenarios[] = {
	{"scalars", scalars},		{"handles", handles}, {"structs", structs},
	{"launches", launches},		{"reloads", reloads}, {"graphs", graphs},
	{"bad_pointers", bad_pointers},
};

SCENARIO_MAIN(scenarios)
