/*
 * Work whose times are known. On a GPU, and on paper under the stand-in CUPTI, a kernel takes a
 * microsecond for each block in its grid.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "agent/cupti_api.h"
#include "base/clock.h"
#include "tests/programs/program.h"

#define SPINNER(name)                                                                              \
	".entry " name "(.param .u32 n) { .reg .b32 a; .reg .b64 t, u; .reg .pred p;"              \
	" mov.u32 a, %ctaid.x; setp.ne.u32 p, a, 0; @p ret; mov.u32 a, %nctaid.x;"                 \
	" mov.u64 t, %globaltimer; mad.wide.u32 t, a, 1000, t;"                                    \
	" again: mov.u64 u, %globaltimer; setp.lt.u64 p, u, t; @p bra again; ret; }\n"
#define COPIED (4 * MIB)
#define GRAPH_KERNELS 500
#define RECORD_ROOM (64 * KIB)

static CUfunction brief, lengthy;
static CUcontext context;
static CUstream stream;
static CUdeviceptr on_device;
static void *pinned;
static char pageable[COPIED];
static void *params[] = {&(int){0}};

static void start(void)
{
	CUmodule module;

	context = start_cuda();
	OK(cuModuleLoadData(&module,
			    PTX_HEADER("8.1") SPINNER("_Z5briefi") SPINNER("_Z7lengthyi")));
	OK(cuModuleGetFunction(&brief, module, "_Z5briefi"));
	OK(cuModuleGetFunction(&lengthy, module, "_Z7lengthyi"));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuMemAlloc_v2(&on_device, COPIED));
	OK(cuMemAllocHost_v2(&pinned, COPIED));
}

#define RUN(kernel, microseconds)                                                                  \
	OK(cuLaunchKernel(kernel, microseconds, 1, 1, 1, 1, 1, 0, stream, params, NULL))
#define AWAIT() OK(cuStreamSynchronize(stream))

static void think(int64_t ns)
{
	for (int64_t until = clock_ns(CLOCK_MONOTONIC) + ns; clock_ns(CLOCK_MONOTONIC) < until;)
		;
}

static CUgraphExec make_graph(int kernels, int microseconds)
{
	CUgraphExec executable;
	CUgraph graph;

	OK(cuStreamBeginCapture_v2(stream, 0));
	while (kernels--)
		RUN(brief, microseconds);
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	return executable;
}

static void replay_graph(void)
{
	CUgraphExec executable = make_graph(3, 50);

	for (int i = 0; i < 5; i++)
		OK(cuGraphLaunch(executable, stream)); /* site: replay */
}

static void mixed(long unused)
{
	(void)unused;
	start();
	for (int i = 0; i < 100; i++)
		RUN(brief, 50); /* site: brief */
	for (int i = 0; i < 10; i++)
		RUN(lengthy, 2000 + 100 * i); /* site: lengthy */
	AWAIT();			      /* site: await */
	for (int i = 0; i < 4; i++)
		OK(cuMemcpyHtoDAsync_v2(on_device, pinned, COPIED, stream));
	OK(cuMemsetD8Async(on_device, 1, COPIED, stream));
	OK(cuMemcpyDtoHAsync_v2(pageable, on_device, COPIED, stream)); /* site: readback */
	replay_graph();
	AWAIT();
	puts("done");
}

static void bound_by_launches(long count)
{
	start();
	while (count--) {
		RUN(brief, 1);
		think(20 * MICROSECOND);
	}
	AWAIT();
}

static void bound_by_sync(long count)
{
	start();
	while (count--) {
		RUN(brief, 1);
		OK(cuMemcpyDtoHAsync_v2(pinned, on_device, 4, stream));
		AWAIT(); /* site: each */
		think(20 * MICROSECOND);
	}
}

/* After a warm-up that is mostly idle, and longer than all the rest. */
static void bound_by_gpu(long count)
{
	start();
	RUN(brief, 1);
	clock_sleep(3 * count * MILLISECOND);
	while (count--)
		RUN(lengthy, 1000);
	AWAIT();
}

static void bound_by_pageable(long count)
{
	start();
	while (count--) {
		OK(cuMemcpyHtoD_v2(on_device, pageable, COPIED));
		RUN(brief, 10);
	}
	AWAIT();
}

static void bound_by_host(long count)
{
	start();
	while (count--) {
		RUN(brief, 100);
		clock_sleep(10 * MILLISECOND);
	}
}

/* As .cpu() does: the wait is inside the copy, and the synchronisation has nothing left to do. */
static void reads_back_to_pageable(long count)
{
	start();
	while (count--) {
		RUN(lengthy, 1000);
		OK(cuMemcpyDtoHAsync_v2(pageable, on_device, 4, stream));
		AWAIT();
		think(800 * MICROSECOND);
	}
}

static void loads_and_then_runs(long count)
{
	start();
	for (long i = 0; i < 3 * count; i++)
		OK(cuMemcpyHtoD_v2(on_device, pageable, COPIED));
	while (count--)
		RUN(lengthy, 1000);
	AWAIT();
}

static void *launch_many(void *count)
{
	OK(cuCtxSetCurrent(context));
	for (long i = 1; i <= (long)count; i++) {
		RUN(brief, 1); /* site: many */
		if (i % 1000 == 0)
			AWAIT();
	}
	AWAIT();
	return NULL;
}

static void threads(long count)
{
	pthread_t others[4];

	start();
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		REQUIRE(!pthread_create(&others[i], NULL, launch_many, (void *)count));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		REQUIRE(!pthread_join(others[i], NULL));
}

static long resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[200];

	REQUIRE(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void print_bytes_in_use(void)
{
	size_t available, total;

	OK(cuMemGetInfo_v2(&available, &total));
	printf("%ld %zu\n", resident_bytes(), total - available);
}

static void soak(long count)
{
	start();
	for (int tenth = 0; tenth < 10; tenth++) {
		launch_many((void *)(count / 10));
		print_bytes_in_use();
	}
}

/* With no wait between replays, so the queue is as deep as the driver lets it be. */
static void soak_in_graphs(long count)
{
	CUgraphExec executable;

	start();
	executable = make_graph(GRAPH_KERNELS, 1);
	for (int tenth = 0; tenth < 10; tenth++) {
		for (long i = 0; i < count / 10 / GRAPH_KERNELS; i++)
			OK(cuGraphLaunch(executable, stream));
		AWAIT();
		print_bytes_in_use();
	}
}

static void waits_for_input(long count)
{
	start();
	launch_many((void *)count);
	pause_for_input("waiting");
}

static void leaves_by_underscore_exit(long count)
{
	start();
	launch_many((void *)count);
	if (!fork())
		exit(0);
	wait(NULL);
	_exit(3);
}

static void resets(long count)
{
	for (int i = 0; i < 3; i++) {
		start();
		launch_many((void *)count);
		OK(cuDevicePrimaryCtxReset_v2(0));
	}
}

/* For the stand-in CUPTI, which garbles the times of the second. The third takes half an hour. */
static void leaves_work_undone(long count)
{
	start();
	RUN(brief, 5);
	RUN(brief, 0x7ffffffe);
	AWAIT();
	RUN(lengthy, 0x7fffffff);
	while (count--)
		RUN(brief, 1);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define POINTER(name, parameters) static int(*name) parameters;
CUPTI_FUNCTIONS(POINTER)
static long kernels_seen, kernels_on_time;
static int64_t profiled_since_ns;

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(RECORD_ROOM);
	*size = RECORD_ROOM;
	*most_records = 0;
}

static void count_kernels(void *context_, uint32_t id, uint8_t *buffer, size_t size, size_t used)
{
	(void)context_, (void)id, (void)size;
	for (const void *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
		const struct cupti_kernel *kernel = record;

		kernels_seen++;
		kernels_on_time += (int64_t)kernel->start > profiled_since_ns - MILLISECOND &&
				   (int64_t)kernel->end < clock_ns(CLOCK_REALTIME) + MILLISECOND &&
				   kernel->end - kernel->start > 95 * MICROSECOND &&
				   kernel->end - kernel->start < 10 * MILLISECOND;
	}
	free(buffer);
}

static void ignore_call(void *user, int domain, uint32_t id, const struct cupti_call *call)
{
	(void)user, (void)domain, (void)id, (void)call;
}

static void start_own_profiler(void)
{
	void *library = dlopen(getenv("CULENS_CUPTI"), RTLD_NOW), *subscriber;

#define LOOK_UP(name, parameters) REQUIRE(library && ((name) = dlsym(library, #name)));
	CUPTI_FUNCTIONS(LOOK_UP)
	REQUIRE(!cuptiSubscribe(&subscriber, ignore_call, NULL));
	REQUIRE(!cuptiActivityRegisterCallbacks(lend, count_kernels));
	REQUIRE(!cuptiActivityEnable(CUPTI_KERNEL));
	profiled_since_ns = clock_ns(CLOCK_REALTIME);
}

/* After that many launches; or with 0, before cuInit. It goes by CUPTI's own clock. */
static void profiles_itself(long count)
{
	if (!count)
		start_own_profiler();
	start();
	launch_many((void *)count);
	if (count)
		start_own_profiler();
	for (int i = 0; i < 20; i++)
		RUN(lengthy, 100);
	AWAIT();
	REQUIRE(!cuptiActivityFlushAll(CUPTI_FLUSH_FORCED));
	printf("%ld %ld\n", kernels_seen, kernels_on_time);
}

static const struct scenario scenarios[] = {
	{"mixed", mixed},
	{"launches", bound_by_launches},
	{"synchronisation", bound_by_sync},
	{"gpu", bound_by_gpu},
	{"pageable-copies", bound_by_pageable},
	{"host", bound_by_host},
	{"readback", reads_back_to_pageable},
	{"loading", loads_and_then_runs},
	{"threads", threads},
	{"soak", soak},
	{"soak-in-graphs", soak_in_graphs},
	{"waits", waits_for_input},
	{"_exit", leaves_by_underscore_exit},
	{"resets", resets},
	{"undone", leaves_work_undone},
	{"profiler", profiles_itself},
};

SCENARIO_MAIN(scenarios)
