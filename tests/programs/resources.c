/*
 * Acquires each kind of resource, and releases it or does not. Tests find the line that a finding
 * should name by the `site` comment at its end.
 */
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/program.h"

#define SMALL_PTX PTX_HEADER("8.1") ".entry empty() { ret; }\n"
#define PAGE (2 * MIB) /* The granularity of virtual memory, and of what IPC shares. */
#define PINNED_SIZE (64 * KIB)
#define ON_DEVICE_0 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}

static const CUmemPoolProps pool_properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
					       ON_DEVICE_0};
static const CUmemAllocationProp page_properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
						    ON_DEVICE_0};

/* What the loops need besides their own resource. `finish` releases it, so only that is left. */
static struct fixture {
	CUmodule module;
	CUfunction kernel;
	CUstream stream;
	CUmemoryPool pool; /* NULL until it is needed, like the array. */
	CUarray array;
} fixture;

static void prepare(void)
{
	fixture = (struct fixture){0};
	OK(cuModuleLoadData(&fixture.module, SMALL_PTX));
	OK(cuModuleGetFunction(&fixture.kernel, fixture.module, "empty"));
	OK(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
}

static void finish(void)
{
	OK(cuCtxSynchronize());
	if (fixture.array)
		OK(cuArrayDestroy(fixture.array));
	if (fixture.pool)
		OK(cuMemPoolDestroy(fixture.pool));
	OK(cuStreamDestroy_v2(fixture.stream));
	OK(cuModuleUnload(fixture.module));
}

static void launch(void)
{
	OK(launch_one(fixture.kernel, fixture.stream, NULL));
}

static void use_device(bool release)
{
	CUdeviceptr memory;

	OK(cuMemAlloc_v2(&memory, MIB)); /* site: device */
	if (release)
		OK(cuMemFree_v2(memory));
}

static void use_managed(bool release)
{
	CUdeviceptr memory;

	OK(cuMemAllocManaged(&memory, MIB, CU_MEM_ATTACH_GLOBAL)); /* site: managed */
	if (release)
		OK(cuMemFree_v2(memory));
}

static void use_pitched(bool release)
{
	CUdeviceptr memory;
	size_t pitch;

	OK(cuMemAllocPitch_v2(&memory, &pitch, 1000, 64, 4)); /* site: pitched */
	if (release)
		OK(cuMemFree_v2(memory));
}

static void use_pinned(bool release)
{
	void *memory;

	OK(cuMemAllocHost_v2(&memory, PINNED_SIZE)); /* site: pinned */
	if (release)
		OK(cuMemFreeHost(memory));
}

static void use_registered(bool release)
{
	void *memory = aligned_alloc(4 * KIB, PINNED_SIZE); /* site: registered-heap */

	REQUIRE(memory);
	OK(cuMemHostRegister_v2(memory, PINNED_SIZE, 0)); /* site: registered */
	if (release) {
		OK(cuMemHostUnregister(memory));
		free(memory);
	}
}

static void use_async(bool release)
{
	CUdeviceptr memory;

	OK(cuMemAllocAsync(&memory, MIB, fixture.stream)); /* site: async */
	if (release)
		OK(cuMemFreeAsync(memory, fixture.stream));
}

static void use_from_pool(bool release)
{
	CUdeviceptr memory;

	if (!fixture.pool)
		OK(cuMemPoolCreate(&fixture.pool, &pool_properties));
	OK(cuMemAllocFromPoolAsync(&memory, MIB, fixture.pool, NULL)); /* site: from-pool */
	if (release)
		OK(cuMemFreeAsync(memory, NULL));
}

static void use_pool(bool release)
{
	CUmemoryPool pool;

	OK(cuMemPoolCreate(&pool, &pool_properties)); /* site: pool */
	if (release)
		OK(cuMemPoolDestroy(pool));
}

static CUdeviceptr reserve(size_t size)
{
	CUdeviceptr start;
	size_t granularity;

	OK(cuMemGetAllocationGranularity(&granularity, &page_properties,
					 CU_MEM_ALLOC_GRANULARITY_MINIMUM));
	REQUIRE(PAGE % granularity == 0);
	OK(cuMemAddressReserve(&start, size, 0, 0, 0)); /* site: reservation */
	return start;
}

static CUmemGenericAllocationHandle map_page(CUdeviceptr start)
{
	CUmemAccessDesc access = {ON_DEVICE_0, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle handle;

	OK(cuMemCreate(&handle, PAGE, &page_properties, 0)); /* site: virtual */
	OK(cuMemMap(start, PAGE, 0, handle, 0));
	OK(cuMemSetAccess(start, PAGE, &access, 1));
	return handle;
}

static void unmap(CUdeviceptr start, size_t size)
{
	OK(cuMemUnmap(start, size));
	OK(cuMemAddressFree(start, size));
}

static void use_reservation(bool release)
{
	CUdeviceptr start = reserve(PAGE);

	if (release)
		OK(cuMemAddressFree(start, PAGE));
}

/* Two pages, so that one call unmaps several mappings. */
static void use_virtual(bool release)
{
	CUdeviceptr start = reserve(2 * PAGE);
	CUmemGenericAllocationHandle first = map_page(start), second = map_page(start + PAGE);

	if (release) {
		OK(cuMemRelease(first));
		unmap(start, 2 * PAGE);
		OK(cuMemRelease(second));
	}
}

static void use_virtual_unmapped(bool release)
{
	CUdeviceptr start = reserve(PAGE);
	CUmemGenericAllocationHandle handle = map_page(start);

	unmap(start, PAGE);
	if (release)
		OK(cuMemRelease(handle));
}

static void use_virtual_released(bool release)
{
	CUdeviceptr start = reserve(PAGE);

	OK(cuMemRelease(map_page(start)));
	if (release)
		unmap(start, PAGE);
}

static void use_virtual_retained(bool release)
{
	CUdeviceptr start = reserve(PAGE);
	CUmemGenericAllocationHandle handle = map_page(start), again;

	OK(cuMemRetainAllocationHandle(&again, (void *)start));
	OK(cuMemRelease(handle));
	unmap(start, PAGE);
	if (release)
		OK(cuMemRelease(again));
}

static void use_array(bool release)
{
	CUDA_ARRAY_DESCRIPTOR shape = {256, 256, CU_AD_FORMAT_FLOAT, 1};
	CUarray array;

	OK(cuArrayCreate_v2(&array, &shape)); /* site: array */
	if (release)
		OK(cuArrayDestroy(array));
}

static void use_array_3d(bool release)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 16, CU_AD_FORMAT_UNSIGNED_INT16, 4, 0};
	CUarray array;

	OK(cuArray3DCreate_v2(&array, &shape)); /* site: array-3d */
	if (release)
		OK(cuArrayDestroy(array));
}

static void use_mipmap(bool release)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {256, 256, 0, CU_AD_FORMAT_FLOAT, 1, 0};
	CUmipmappedArray array;

	OK(cuMipmappedArrayCreate(&array, &shape, 3)); /* site: mipmap */
	if (release)
		OK(cuMipmappedArrayDestroy(array));
}

static const CUDA_RESOURCE_DESC *viewed_array(void)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {
		64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
	static CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY};

	if (!fixture.array)
		OK(cuArray3DCreate_v2(&fixture.array, &shape));
	resource.res.array.hArray = fixture.array;
	return &resource;
}

static void use_texture(bool release)
{
	CUDA_TEXTURE_DESC sampling = {0};
	CUtexObject texture;

	OK(cuTexObjectCreate(&texture, viewed_array(), &sampling, NULL)); /* site: texture */
	if (release)
		OK(cuTexObjectDestroy(texture));
}

static void use_surface(bool release)
{
	CUsurfObject surface;

	OK(cuSurfObjectCreate(&surface, viewed_array())); /* site: surface */
	if (release)
		OK(cuSurfObjectDestroy(surface));
}

static void use_stream(bool release)
{
	CUstream stream;

	OK(cuStreamCreate(&stream, 0)); /* site: stream */
	if (release)
		OK(cuStreamDestroy_v2(stream));
}

static void use_event(bool release)
{
	CUevent event;

	OK(cuEventCreate(&event, 0)); /* site: event */
	if (release)
		OK(cuEventDestroy_v2(event));
}

static void use_module(bool release)
{
	CUmodule module;

	OK(cuModuleLoadData(&module, SMALL_PTX)); /* site: module */
	if (release)
		OK(cuModuleUnload(module));
}

static void use_library(bool release)
{
	CUlibrary code;

	OK(cuLibraryLoadData(&code, SMALL_PTX, NULL, NULL, 0, NULL, NULL, 0)); /* site: library */
	if (release)
		OK(cuLibraryUnload(code));
}

static void use_context(bool release)
{
	CUcontext context;

	OK(cuCtxCreate_v4(&context, NULL, 0, 0)); /* site: context */
	OK(release ? cuCtxDestroy_v2(context) : cuCtxPopCurrent_v2(&context));
}

static void use_graph(bool release)
{
	CUgraph graph;

	OK(cuGraphCreate(&graph, 0)); /* site: graph */
	if (release)
		OK(cuGraphDestroy(graph));
}

static void begin_capture(void)
{
	OK(cuStreamBeginCapture_v2(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end_capture(void)
{
	CUgraph graph;

	launch();
	OK(cuStreamEndCapture(fixture.stream, &graph)); /* site: captured-graph */
	return graph;
}

static void use_captured_graph(bool release)
{
	CUgraph graph;

	begin_capture();
	graph = end_capture();
	if (release)
		OK(cuGraphDestroy(graph));
}

static void use_executable(bool release)
{
	CUgraphExec executable;
	CUgraph graph;

	begin_capture();
	graph = end_capture();
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0)); /* site: executable */
	OK(cuGraphDestroy(graph));
	if (release)
		OK(cuGraphExecDestroy(executable));
}

static void run_graph(CUgraph graph, unsigned long long flags, int launches)
{
	CUgraphExec executable;

	OK(cuGraphInstantiateWithFlags(&executable, graph, flags));
	while (launches--)
		OK(cuGraphLaunch(executable, fixture.stream)); /* site: graph-launch */
	OK(cuStreamSynchronize(fixture.stream));
	OK(cuGraphExecDestroy(executable));
}

static void run_capture(unsigned long long flags, int launches)
{
	CUgraph graph = end_capture();

	run_graph(graph, flags, launches);
	OK(cuGraphDestroy(graph));
}

static void use_graph_memory(bool release)
{
	CUdeviceptr memory;

	begin_capture();
	OK(cuMemAllocAsync(&memory, MIB, fixture.stream)); /* site: graph-memory */
	run_capture(0, 1);
	if (release)
		OK(cuMemFree_v2(memory));
}

/* Each launch frees the block of the one before, so only the last is left. */
static void use_graph_auto_free(bool release)
{
	CUdeviceptr memory;

	begin_capture();
	OK(cuMemAllocAsync(&memory, MIB, fixture.stream)); /* site: graph-auto-free */
	run_capture(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, 3);
	if (release)
		OK(cuMemFreeAsync(memory, fixture.stream));
}

/* Allocates on a stream that joined the capture. If it frees, it does so in the same graph. */
static void use_graph_joined(bool release)
{
	CUdeviceptr memory;
	CUstream side;
	CUevent event;

	OK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
	begin_capture();
	launch();
	OK(cuEventRecord(event, fixture.stream));
	OK(cuStreamWaitEvent(side, event, 0));
	OK(cuMemAllocAsync(&memory, MIB, side)); /* site: graph-joined */
	if (release)
		OK(cuMemFreeAsync(memory, side));
	OK(cuEventRecord(event, side));
	OK(cuStreamWaitEvent(fixture.stream, event, 0));
	run_capture(0, release ? 2 : 1);
	OK(cuEventDestroy_v2(event));
	OK(cuStreamDestroy_v2(side));
}

/* If it frees, it does so in another graph. */
static void use_graph_node(bool release)
{
	CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps = pool_properties, .bytesize = MIB};
	CUgraph allocating, freeing;
	CUgraphNode node;

	OK(cuGraphCreate(&allocating, 0));
	OK(cuGraphAddMemAllocNode(&node, allocating, NULL, 0, &params)); /* site: graph-node */
	run_graph(allocating, 0, 1);
	if (release) {
		OK(cuGraphCreate(&freeing, 0));
		OK(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, params.dptr));
		run_graph(freeing, 0, 1);
		OK(cuGraphDestroy(freeing));
	}
	OK(cuGraphDestroy(allocating));
}

/* Contexts are not among them: they are too large and too slow for the same counts. */
/* clang-format off */
#define KINDS(X) \
	X("device", use_device) \
	X("managed", use_managed) \
	X("pitched", use_pitched) \
	X("pinned", use_pinned) \
	X("registered", use_registered) \
	X("async", use_async) \
	X("from-pool", use_from_pool) \
	X("pool", use_pool) \
	X("reservation", use_reservation) \
	X("virtual", use_virtual) \
	X("virtual-unmapped", use_virtual_unmapped) \
	X("virtual-released", use_virtual_released) \
	X("virtual-retained", use_virtual_retained) \
	X("array", use_array) \
	X("array-3d", use_array_3d) \
	X("mipmap", use_mipmap) \
	X("texture", use_texture) \
	X("surface", use_surface) \
	X("stream", use_stream) \
	X("event", use_event) \
	X("module", use_module) \
	X("library", use_library) \
	X("graph", use_graph) \
	X("captured-graph", use_captured_graph) \
	X("executable", use_executable) \
	X("graph-memory", use_graph_memory) \
	X("graph-auto-free", use_graph_auto_free) \
	X("graph-joined", use_graph_joined) \
	X("graph-node", use_graph_node)
/* clang-format on */

static void repeat(void (*use)(bool release), bool release, long count)
{
	prepare();
	while (count-- > 0) {
		use(release);
		launch();
	}
	finish();
}

#define DEFINE_LEAK(name, use)                                                                     \
	static void leak_##use(long count)                                                         \
	{                                                                                          \
		start_cuda();                                                                      \
		repeat(use, false, count);                                                         \
	}
KINDS(DEFINE_LEAK)
DEFINE_LEAK("context", use_context)

#define USE(name, use) use,
static void tidy(long count)
{
	static void (*const uses[])(bool release) = {KINDS(USE)};

	start_cuda();
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		repeat(uses[i], true, count);
	repeat(use_context, true, LEAST(count, 3));
	OK(cuDevicePrimaryCtxRelease_v2(0));
}

static void use_what_a_context_owns(bool release)
{
	use_device(release);
	use_pinned(release);
	use_stream(release);
	use_event(release);
}

/* In the second context the addresses and handles that leaked in the first come back. */
static void reset(long count)
{
	start_cuda();
	repeat(use_what_a_context_owns, false, count);
	OK(cuDevicePrimaryCtxReset_v2(0));
	start_cuda();
	repeat(use_what_a_context_owns, true, count);
}

static void release_primary(long count)
{
	start_cuda();
	repeat(use_what_a_context_owns, false, count);
	OK(cuDevicePrimaryCtxRelease_v2(0));
	start_cuda();
	repeat(use_what_a_context_owns, true, count);
}

static void destroy(long count)
{
	CUcontext context;

	OK(cuInit(0));
	for (int release = 0; release <= 1; release++) {
		OK(cuCtxCreate_v4(&context, NULL, 0, 0));
		repeat(use_what_a_context_owns, release, count);
		OK(cuCtxDestroy_v2(context));
	}
}

static void use_second_device(bool release)
{
	CUdeviceptr memory;

	OK(cuMemAlloc_v2(&memory, 2 * MIB)); /* site: second-device */
	if (release)
		OK(cuMemFree_v2(memory));
}

static void two_devices(long count)
{
	CUcontext second;
	int devices;

	start_cuda();
	OK(cuDeviceGetCount(&devices));
	if (devices < 2)
		exit(77);
	count = count ? count : 50;
	OK(cuDevicePrimaryCtxRetain(&second, 1));
	OK(cuCtxPushCurrent_v2(second));
	repeat(use_second_device, false, count);
	OK(cuCtxPopCurrent_v2(&second));
	repeat(use_device, false, count);
}

static int peer;

/* It keeps its memory until the importer hangs up. */
static void export_memory(long count)
{
	CUdeviceptr *memory = calloc(count + 1, sizeof(*memory));
	CUipcMemHandle handle;

	REQUIRE(memory);
	start_cuda();
	for (long i = 0; i < count; i++)
		OK(cuMemAlloc_v2(&memory[i], PAGE)); /* site: exported */
	for (long i = 0; i < count; i++) {
		OK(cuIpcGetMemHandle(&handle, memory[i]));
		REQUIRE(write(peer, &handle, sizeof(handle)) == sizeof(handle));
	}
	REQUIRE(read(peer, &handle, 1) == 0);
	for (long i = 0; i < count; i++)
		OK(cuMemFree_v2(memory[i]));
	free(memory);
}

static void use_ipc(bool release)
{
	unsigned flags = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
	CUipcMemHandle handle;
	CUdeviceptr memory;

	REQUIRE(recv(peer, &handle, sizeof(handle), MSG_WAITALL) == sizeof(handle));
	OK(cuIpcOpenMemHandle_v2(&memory, handle, flags)); /* site: ipc */
	if (release)
		OK(cuIpcCloseMemHandle(memory));
}

/* A process cannot open its own handles, and a child forked after cuInit cannot use CUDA. */
static void import_from_child(bool release, long count)
{
	int ends[2], status;
	pid_t child;

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	child = fork();
	REQUIRE(child >= 0);
	peer = ends[child == 0];
	close(ends[child != 0]);
	if (!child) {
		export_memory(count);
		exit(0);
	}
	start_cuda();
	repeat(use_ipc, release, count);
	REQUIRE(shutdown(peer, SHUT_WR) == 0);
	REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void ipc(long count)
{
	import_from_child(true, count);
}

static void leak_ipc(long count)
{
	import_from_child(false, count);
}

#define REFUSED(call) REQUIRE((call) == CUDA_ERROR_INVALID_VALUE)

static void free_twice(long unused)
{
	CUdeviceptr memory;

	(void)unused;
	start_cuda();
	OK(cuMemAlloc_v2(&memory, MIB)); /* site: twice-allocation */
	OK(cuMemFree_v2(memory));	 /* site: twice-first */
	REFUSED(cuMemFree_v2(memory));	 /* site: twice-second */
}

static void free_wrong_function(long unused)
{
	CUdeviceptr device;
	void *pinned;

	(void)unused;
	start_cuda();
	OK(cuMemAllocHost_v2(&pinned, PINNED_SIZE)); /* site: wrong-pinned-allocation */
	OK(cuMemAlloc_v2(&device, MIB));	     /* site: wrong-device-allocation */
	REFUSED(cuMemFree_v2((uintptr_t)pinned));    /* site: wrong-pinned-free */
	REFUSED(cuMemFreeHost((void *)device));	     /* site: wrong-device-free */
	OK(cuMemFreeHost(pinned));
	OK(cuMemFree_v2(device));
}

static void free_interior(long unused)
{
	CUdeviceptr memory;

	(void)unused;
	start_cuda();
	OK(cuMemAlloc_v2(&memory, MIB));	 /* site: interior-allocation */
	REFUSED(cuMemFree_v2(memory + 4 * KIB)); /* site: interior-free */
	OK(cuMemFree_v2(memory));
}

#define LEAK_SCENARIO(name, use) {"leak-" name, leak_##use},
static const struct scenario scenarios[] = {{"tidy", tidy},
					    {"reset", reset},
					    {"release", release_primary},
					    {"destroy", destroy},
					    {"two-devices", two_devices},
					    {"ipc", ipc},
					    {"free-twice", free_twice},
					    {"free-wrong-function", free_wrong_function},
					    {"free-interior", free_interior},
					    {"leak-ipc", leak_ipc},
					    {"leak-context", leak_use_context},
					    KINDS(LEAK_SCENARIO)};

SCENARIO_MAIN(scenarios)
