/* Kernels that fault and pointers that are stale. A kernel that faults is always launched last. */
#include "tests/programs/program.h"

/* A free of this much unmaps it. */
#define SIZE (64 * MIB)

#define STORES                                                                                     \
	"(.param .u64 to) { .reg .b64 p; ld.param.u64 p, [to]; st.global.u32 [p], 1; ret; }\n"
#define KERNELS                                                                                    \
	PTX_HEADER("8.1")                                                                          \
	".entry _Z5storePf" STORES ".entry untyped" STORES                                         \
	".entry _Z4lookPf(.param .u64 at) { ret; }\n"                                              \
	".entry _ZN2at4lookEPf(.param .u64 at) { ret; }\n"

static CUfunction store, untyped, look, stock_look;
static CUstream stream, other;
static CUdeviceptr good;

static void start(void)
{
	CUmodule module;

	start_cuda();
	OK(cuModuleLoadData(&module, KERNELS));
	OK(cuModuleGetFunction(&store, module, "_Z5storePf"));
	OK(cuModuleGetFunction(&untyped, module, "untyped"));
	OK(cuModuleGetFunction(&look, module, "_Z4lookPf"));
	OK(cuModuleGetFunction(&stock_look, module, "_ZN2at4lookEPf"));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
	OK(cuMemAlloc_v2(&good, SIZE));
}

/* A macro, so that the line is the caller's. With --sync its result is the fault. */
#define LAUNCH(kernel, on, pointer)                                                                \
	cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&(CUdeviceptr){pointer}}, NULL)

static void meet_fault(void)
{
	REQUIRE(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS); /* site: reported */
	REQUIRE(cuMemFree_v2(good) == CUDA_ERROR_ILLEGAL_ADDRESS);
	REQUIRE(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static CUdeviceptr allocate(void)
{
	CUdeviceptr block;

	OK(cuMemAlloc_v2(&block, SIZE)); /* site: allocate */
	return block;
}

static CUdeviceptr freed(void)
{
	CUdeviceptr block = allocate();

	OK(cuMemFree_v2(block)); /* site: free */
	return block;
}

static void odd_pointer(long which)
{
	CUdeviceptr pointer;

	start();
	pointer = which == 2 ? freed() : which * 0x123400000000ULL;
	/* That this one takes null is known by the time of the fault. */
	LAUNCH(look, stream, 0);
	OK(cuStreamSynchronize(stream));
	LAUNCH(look, stream, 0);
	LAUNCH(stock_look, stream, 0);
	for (int i = 0; i < 3; i++)
		LAUNCH(store, stream, good); /* site: good */
	LAUNCH(store, stream, pointer);	     /* site: odd */
	meet_fault();
}

static void no_sign(long stock)
{
	start();
	LAUNCH(stock ? stock_look : look, stream, good); /* site: first */
	LAUNCH(untyped, stream, 0x1000);		 /* site: unsigned */
	meet_fault();
}

static void many(long launches)
{
	start();
	for (long i = 0; i < launches; i++)
		LAUNCH(look, stream, good);
	LAUNCH(store, stream, 0);
	meet_fault();
}

/* test_faults.py has a name for each way. */
static void wait_for(CUstream first, CUevent before, CUevent after, long way)
{
	char byte;

	if (way == 1 || way == 2)
		OK(cuStreamSynchronize(first));
	if (way == 2)
		OK(cuStreamDestroy_v2(first));
	if (way == 3)
		OK(cuCtxSynchronize());
	if (way == 4 || way == 5)
		OK(cuEventSynchronize(way == 4 ? after : before));
	while (way == 6 && cuEventQuery(after))
		continue;
	if (way == 7 || way == 8)
		OK(cuStreamWaitEvent(other, way == 7 ? after : before, 0));
	if (way >= 7 && way <= 9)
		OK(cuStreamSynchronize(other));
	if (way == 10 || way == 11)
		OK(cuMemcpyDtoH_v2(&byte, good, 1));
	if (way == 12)
		OK(cuMemsetD8_v2(good, 0, 1));
}

static void waits(long way)
{
	CUevent before, after;
	CUstream first;

	start();
	OK(cuStreamCreate(&first, way == 11 ? CU_STREAM_NON_BLOCKING : 0));
	OK(cuEventCreate(&before, 0));
	OK(cuEventCreate(&after, 0));
	OK(cuEventRecord(before, first));
	LAUNCH(look, first, good);
	OK(cuEventRecord(after, first));
	wait_for(first, before, after, way);
	LAUNCH(store, stream, 0);
	meet_fault();
}

static void leftover(long stock)
{
	CUdeviceptr pointer;

	start();
	pointer = freed();
	OK(LAUNCH(stock ? stock_look : look, stream, pointer + 256)); /* site: leftover */
	OK(cuCtxSynchronize());
}

/* The launch that had it was over before the fault. */
static void leftover_then_fault(long number)
{
	leftover(number);
	LAUNCH(store, stream, 0);
	meet_fault();
}

static CUgraphExec graph_of(CUfunction kernel, CUdeviceptr pointer, long by_hand)
{
	CUDA_KERNEL_NODE_PARAMS params = {kernel, 1, 1, 1,
					  1,	  1, 1, .kernelParams = (void *[]){&pointer}};
	CUgraphExec executable;
	CUgraphNode node;
	CUgraph graph;

	if (by_hand) {
		OK(cuGraphCreate(&graph, 0));
		OK(cuGraphAddKernelNode_v2(&node, graph, NULL, 0, &params)); /* site: node */
	} else {
		OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
		OK(LAUNCH(kernel, stream, pointer)); /* site: node */
		OK(cuStreamEndCapture(stream, &graph));
	}
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	OK(cuGraphDestroy(graph));
	return executable;
}

static void replay(long by_hand)
{
	CUgraphExec executable;
	CUdeviceptr block;

	start();
	block = allocate();
	executable = graph_of(store, block + 1024, by_hand);
	OK(cuGraphLaunch(executable, stream));
	OK(cuStreamSynchronize(stream));
	OK(cuMemFree_v2(block));	   /* site: replay-free */
	cuGraphLaunch(executable, stream); /* site: replay */
	meet_fault();
}

static void copies(long which)
{
	static char host[4 * KIB];
	CUDA_MEMCPY2D rows = {{.memory_type = CU_MEMORYTYPE_DEVICE, .pitch = SIZE / 2},
			      {.memory_type = CU_MEMORYTYPE_HOST, .host = host, .pitch = 16},
			      16,
			      3};
	CUdeviceptr block;

	start();
	rows.src.device = block = which < 2 ? freed() : allocate();
	if (which == 0)
		cuMemcpyDtoH_v2(host, block + 8, 4); /* site: copy */
	if (which == 1)
		cuMemsetD8_v2(block, 0, 4); /* site: copy */
	if (which == 2)
		cuMemcpyHtoD_v2(block + SIZE - 96, host, sizeof(host)); /* site: copy */
	if (which == 3)
		cuMemsetD8_v2(block, 0, SIZE + 1); /* site: copy */
	if (which == 4)
		cuMemcpy2D_v2(&rows); /* site: copy */
}

static void freed_in_order(long number)
{
	CUdeviceptr block;

	(void)number;
	start();
	OK(cuMemAllocAsync(&block, KIB, stream));
	OK(cuMemFreeAsync(block, stream));
	cuMemsetD8Async(block, 0, KIB, stream);
}

static void after_reset(long number)
{
	char byte;

	(void)number;
	start();
	OK(cuDevicePrimaryCtxReset_v2(0)); /* site: reset */
	start_cuda();
	cuMemcpyDtoH_v2(&byte, good, 1);
}

/* Blocks come and go at random, and each is used to its last byte. Addresses are used again. */
static void healthy(long seed)
{
	struct {
		CUdeviceptr at;
		size_t size;
	} blocks[16] = {0}, *block;

	start();
	srandom(seed);
	for (int step = 0; step < 2000; step++) {
		size_t offset;

		block = &blocks[random() % ARRAY_SIZE(blocks)];
		if (!block->at) {
			block->size = 4 * (1 + random() % (1 << random() % 20));
			OK(random() % 2 ? cuMemAlloc_v2(&block->at, block->size)
					: cuMemAllocAsync(&block->at, block->size, stream));
		}
		offset = 4 * (random() % (block->size / 4));
		OK(cuMemsetD8Async(block->at + offset, 0, block->size - offset, stream));
		OK(LAUNCH(store, stream, block->at + offset));
		if (random() % 3 == 0) {
			OK(cuStreamSynchronize(stream));
			OK(cuMemFree_v2(block->at));
			block->at = 0;
		}
	}
}

static const struct scenario scenarios[] = {
	{"odd-pointer", odd_pointer},
	{"no-sign", no_sign},
	{"many", many},
	{"waits", waits},
	{"leftover", leftover},
	{"leftover-then-fault", leftover_then_fault},
	{"replay", replay},
	{"copies", copies},
	{"freed-in-order", freed_in_order},
	{"after-reset", after_reset},
	{"healthy", healthy},
};

SCENARIO_MAIN(scenarios)
