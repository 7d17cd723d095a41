/* Long runs, in which every call is recorded. Each says how many calls it made and blocks it lost.
 */
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/program.h"

#define BLOCK 4096
#define STEP_CALLS 100

static CUfunction kernel;
static CUstream stream;
static CUevent event;
static long calls, leaked;

/* Long before the end: a double free, and a copy that runs over its block. */
static void start(void)
{
	static char bytes[2 * BLOCK];
	CUdeviceptr block;

	start_cuda();
	kernel = load_function(SAXPY);
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
	OK(cuMemAlloc_v2(&block, BLOCK));
	REQUIRE(cuMemcpyHtoD_v2(block, bytes, sizeof(bytes))); /* site: overrun */
	OK(cuMemFree_v2(block));
	REQUIRE(cuMemFree_v2(block)); /* site: twice */
}

/* Makes STEP_CALLS calls. */
static void step(bool leaks)
{
	static uint64_t noise;
	CUdeviceptr scratch, lost;
	float factor = 2;

	OK(cuMemAlloc_v2(&scratch, BLOCK));
	for (int i = 0; i < STEP_CALLS - 4; i++) {
		int count = (int)((noise = noise * 6364136223846793005 + 1) >> 56);

		if (i % 4)
			OK(cuEventRecord(event, stream));
		else
			OK(launch_one(kernel, stream,
				      (void *[]){&count, &factor, &scratch, &scratch}));
	}
	if (leaks)
		OK(cuMemAlloc_v2(&lost, BLOCK)); /* site: leak */
	else
		OK(cuEventRecord(event, stream));
	OK(cuStreamSynchronize(stream));
	OK(cuMemFree_v2(scratch));
	calls += STEP_CALLS;
	leaked += leaks;
}

/* Its wait keeps the pace within that of any reader. */
static bool is_told_to_end(void)
{
	return poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 10);
}

/* With 0 for `until`, up to a line on its input, or the end of that. */
static void run(long until, long calls_for_a_leak)
{
	while (until ? calls < until : calls % calls_for_a_leak || !is_told_to_end())
		step((calls + STEP_CALLS) % calls_for_a_leak == 0);
	printf("%ld %ld\n", calls, leaked);
}

static void leak_seldom(long count)
{
	start();
	run(count, 1000000);
}

static void leak_often(long count)
{
	start();
	run(count, 10000);
}

static void *wait_for_ever(void *context)
{
	OK(cuCtxSetCurrent(context));
	OK(launch_one(load_function("empty"), NULL, NULL));
	pause();
	return NULL;
}

/* One thread is stuck from the start, and then another crashes. */
static void stuck_thread(long count)
{
	pthread_t thread;

	start();
	REQUIRE(!pthread_create(&thread, NULL, wait_for_ever, start_cuda()));
	run(count, 10000);
	abort();
}

static NEVER_INLINE void ask_of_no_device(void)
{
	CUdevice device;

	REQUIRE(cuDeviceGet(&device, 1000));
}

/* Failures at the very end: of a block from the start, and at a line that failed then too. */
static void last_words(long count)
{
	CUdeviceptr block;
	float factor = 2;
	int none = 0;

	start();
	OK(cuMemAlloc_v2(&block, BLOCK));
	for (volatile int half = 0; half < 2; half++) {
		ask_of_no_device();
		run(half ? 1 : count, 10000);
	}
	OK(cuMemFree_v2(block));
	OK(launch_one(kernel, stream, (void *[]){&none, &factor, &block, &block}));
	REQUIRE(cuMemFree_v2(block));
}

/* Its pauses let marks pass while the capture is open, and again before the launch. */
static void slow_capture(long count)
{
	CUdeviceptr early, late;
	CUgraphExec executable;
	CUstream captured;
	CUgraph graph;

	start();
	OK(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
	OK(cuMemAllocAsync(&early, BLOCK, captured));
	clock_sleep(250 * MILLISECOND);
	run(count, 10000);
	OK(cuMemAllocAsync(&late, BLOCK, captured));
	OK(cuStreamEndCapture(captured, &graph));
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	clock_sleep(250 * MILLISECOND);
	run(2 * count, 10000);
	OK(cuGraphLaunch(executable, captured));
}

static void hoard(long count)
{
	CUdeviceptr block;

	start();
	for (long i = 0; i < count; i++)
		OK(cuMemAlloc_v2(&block, 1 + random() % 256));
	printf("%ld %ld\n", count, count);
}

static const struct scenario scenarios[] = {
	{"leak-seldom", leak_seldom},	{"leak-often", leak_often},
	{"stuck-thread", stuck_thread}, {"last-words", last_words},
	{"slow-capture", slow_capture}, {"hoard", hoard},
};

SCENARIO_MAIN(scenarios)
