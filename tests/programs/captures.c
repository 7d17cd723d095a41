/* Stream captures that break or miss work. With 1 as its number, a scenario is its corrected twin.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include "tests/programs/program.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define THREAD_LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED
#define BRANCHES 4

/* No function, so that the launch is on the line that uses it. */
#define LAUNCH(where, to) cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, where, (void *[]){&(to)}, NULL)
#define STORE(where, to) OK(LAUNCH(where, to))
#define GIVES(result, call) REQUIRE((call) == (fixed ? 0 : (result)))

static CUcontext context;
static CUfunction store;
static CUdeviceptr memory;
static CUstream stream, side;
static CUevent event;
static CUgraph graph;

static void start(unsigned flags)
{
	context = start_cuda();
	store = load_function("store");
	OK(cuMemAlloc_v2(&memory, MIB));
	OK(cuStreamCreate(&stream, flags));
	OK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&event, 0));
	STORE(stream, memory);
}

static NEVER_INLINE void begin(int mode)
{
	OK(cuStreamBeginCapture_v2(stream, mode)); /* site: begin */
	STORE(stream, memory);
}

static void start_and_begin(int mode)
{
	start(CU_STREAM_NON_BLOCKING);
	begin(mode);
}

static NEVER_INLINE void end(int result)
{
	REQUIRE((int)cuStreamEndCapture(stream, &graph) == result); /* site: end */
	if (!result)
		OK(cuGraphDestroy(graph));
}

/* Three calls fail here if the capture is broken. */
static void go_on(long fixed)
{
	CUgraphExec executable;

	GIVES(901, LAUNCH(stream, memory));
	GIVES(901, cuStreamEndCapture(stream, &graph));
	GIVES(1, cuGraphInstantiateWithFlags(&executable, graph, 0));
}

struct errand {
	void (*run)(long);
	long number;
};

static void *run_errand(void *errand)
{
	OK(cuCtxSetCurrent(context));
	((struct errand *)errand)->run(((struct errand *)errand)->number);
	return NULL;
}

static void on_another_thread(void (*run)(long), long number)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, run_errand, &(struct errand){run, number}) &&
		!pthread_join(thread, NULL));
}

static void allocate(long fixed)
{
	CUdeviceptr scratch;

	start_and_begin(fixed ? RELAXED : THREAD_LOCAL);
	GIVES(900, cuMemAlloc_v2(&scratch, MIB)); /* site: allocate */
	go_on(fixed);
}

static NEVER_INLINE void pin(long fixed)
{
	void *batch;

	GIVES(900, cuMemHostAlloc(&batch, MIB, 0)); /* site: pin */
}

static void pin_elsewhere(long fixed)
{
	start_and_begin(fixed ? THREAD_LOCAL : GLOBAL);
	on_another_thread(pin, fixed);
	go_on(fixed);
}

static NEVER_INLINE void poll_side(long fixed)
{
	GIVES(900, cuStreamQuery(side)); /* site: poll */
}

static void poll_elsewhere(long fixed)
{
	start_and_begin(fixed ? THREAD_LOCAL : GLOBAL);
	on_another_thread(poll_side, fixed);
	go_on(fixed);
}

static void wait_for_device(long fixed)
{
	GIVES(900, fixed ? cuStreamSynchronize(side) : cuCtxSynchronize()); /* site: device */
}

static void device_elsewhere(long fixed)
{
	start_and_begin(THREAD_LOCAL);
	on_another_thread(wait_for_device, fixed);
	go_on(fixed);
}

static void synchronize(long fixed)
{
	start_and_begin(RELAXED);
	GIVES(900, cuStreamSynchronize(fixed ? side : stream)); /* site: synchronize */
	go_on(fixed);
}

static void captured_event(long fixed)
{
	start_and_begin(RELAXED);
	OK(cuEventRecord(event, fixed ? side : stream));
	GIVES(907, cuEventSynchronize(event)); /* site: captured-event */
	go_on(fixed);
}

static void outside_event(long fixed)
{
	start_and_begin(GLOBAL);
	OK(cuEventRecord(event, side));
	GIVES(905, cuStreamWaitEvent(stream, event, fixed)); /* site: outside-event */
	go_on(fixed);
}

static void legacy(long fixed)
{
	start(0);
	begin(GLOBAL);
	GIVES(906, LAUNCH(fixed ? stream : NULL, memory)); /* site: legacy */
	go_on(fixed);
}

static void legacy_waits(long fixed)
{
	start_and_begin(GLOBAL);
	OK(cuEventRecord(event, stream));
	GIVES(906, cuStreamWaitEvent(fixed ? side : NULL, event, 0)); /* site: legacy-waits */
	go_on(fixed);
}

static void unmatched(long fixed)
{
	start_and_begin(GLOBAL);
	OK(cuEventRecord(event, stream));
	OK(cuStreamWaitEvent(side, event, 0));
	if (!fixed)
		REQUIRE(cuStreamEndCapture(side, &graph) == 903); /* site: unmatched */
	go_on(fixed);
}

static void merge(long fixed)
{
	start_and_begin(GLOBAL);
	OK(cuEventRecord(event, stream));
	if (!fixed)
		OK(cuStreamBeginCapture_v2(side, GLOBAL));
	GIVES(902, cuStreamWaitEvent(side, event, 0)); /* site: merge */
	if (!fixed)
		REQUIRE(cuStreamEndCapture(side, &graph) == 901);
	go_on(fixed);
}

static void end_there(long fixed)
{
	GIVES(908, cuStreamEndCapture(stream, &graph)); /* site: wrong-thread */
}

static void wrong_thread(long fixed)
{
	start_and_begin(fixed ? RELAXED : GLOBAL);
	on_another_thread(end_there, fixed);
	if (!fixed)
		end(401);
	STORE(NULL, memory);
}

static void begin_legacy(long fixed)
{
	start(CU_STREAM_NON_BLOCKING);
	GIVES(900, cuStreamBeginCapture_v2(fixed ? stream : NULL, GLOBAL)); /* site: begin-legacy */
	GIVES(401, cuStreamEndCapture(fixed ? stream : NULL, &graph));
}

static void twice(long rounds)
{
	CUdeviceptr scratch;

	start(CU_STREAM_NON_BLOCKING);
	while (rounds--) {
		begin(GLOBAL);
		REQUIRE(cuMemAlloc_v2(&scratch, MIB) == 900); /* site: first */
		REQUIRE(cuStreamSynchronize(stream) == 900);  /* site: second */
		end(901);
	}
	begin(GLOBAL);
	end(0);
}

static void refused_launch(long unused)
{
	(void)unused;
	start_and_begin(GLOBAL);
	REQUIRE(cuLaunchKernel(store, 1, 1, 1, 2048, 1, 1, 0, stream, /* site: refused */
			       (void *[]){&memory}, NULL) == 1);
	go_on(false);
}

static sem_t invalidated, noticed;
static _Thread_local bool is_guilty;

static void stall(void *data, int level, char *message, size_t length)
{
	(void)data, (void)level, (void)message, (void)length;
	if (is_guilty) {
		is_guilty = false;
		sem_post(&invalidated);
		sem_wait(&noticed);
	}
}

static void offend_slowly(long polls)
{
	is_guilty = true;
	(polls ? poll_side : pin)(false);
}

/* The capturing thread meets all the consequences while the guilty call has yet to return. */
static void slow_culprit(long polls)
{
	CUlogsCallbackHandle handle;
	pthread_t thread;

	REQUIRE(!sem_init(&invalidated, 0, 0) && !sem_init(&noticed, 0, 0));
	start_and_begin(GLOBAL);
	OK(cuLogsRegisterCallback(stall, NULL, &handle));
	REQUIRE(!pthread_create(&thread, NULL, run_errand, &(struct errand){offend_slowly, polls}));
	sem_wait(&invalidated);
	REQUIRE(LAUNCH(stream, memory) == 901);
	end(901);
	sem_post(&noticed);
	REQUIRE(!pthread_join(thread, NULL));
}

/* Reads steps: `l S` launches on a stream, and `w S T` has S wait for T. Stream 0 is the origin. */
static void branches(long result)
{
	CUstream streams[BRANCHES];

	start(CU_STREAM_NON_BLOCKING);
	streams[0] = stream;
	for (int i = 1; i < BRANCHES; i++)
		OK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
	begin(GLOBAL);
	for (char step[8]; fgets(step, sizeof(step), stdin);) {
		if (step[0] == 'w') {
			OK(cuEventRecord(event, streams[step[4] - '0']));
			OK(cuStreamWaitEvent(streams[step[2] - '0'], event, 0));
		}
		if (!strcmp(step, "l 0\n"))
			STORE(streams[0], memory); /* site: branch */
		if (!strcmp(step, "l 1\n"))
			STORE(streams[1], memory); /* site: branch */
		if (!strcmp(step, "l 2\n"))
			STORE(streams[2], memory); /* site: branch */
		if (!strcmp(step, "l 3\n"))
			STORE(streams[3], memory); /* site: branch */
	}
	end((int)result);
}

static void missed(long fixed)
{
	start(CU_STREAM_NON_BLOCKING);
	for (int round = 0; round < 3; round++) {
		begin(GLOBAL);
		OK(cuMemsetD8Async(memory, 0, KIB, fixed ? stream : NULL)); /* site: missed-first */
		for (int layer = 0; layer < 4; layer++)
			STORE(fixed ? stream : NULL, memory); /* site: missed */
		end(0);
		STORE(NULL, memory);
	}
}

static void missed_per_thread(long fixed)
{
	start_and_begin(GLOBAL);
	OK(cuLaunchKernel_ptsz(store, 1, 1, 1, 1, 1, 1, 0, fixed ? stream : NULL, /* site: own */
			       (void *[]){&memory}, NULL));
	end(0);
}

static void missed_copy(long fixed)
{
	static const char input[64];

	start_and_begin(GLOBAL);
	/* That excuses only a copy to no block. */
	load_function("empty");
	if (!fixed)
		OK(cuMemcpyHtoD_v2(memory, input, sizeof(input))); /* site: missed-copy */
	end(0);
}

/* The new table is only the source, or the mode was relaxed for something else. */
static void missed_beside_set_up(long fixed)
{
	CUdeviceptr table;
	int mode = RELAXED;

	start_and_begin(GLOBAL);
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	OK(cuMemAlloc_v2(&table, MIB));
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	OK(cuMemcpyDtoDAsync_v2(memory, table, KIB, fixed ? stream : NULL)); /* site: beside */
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	end(0);
}

static void store_by_default(long unused)
{
	(void)unused;
	STORE(NULL, memory);
}

static void meant_to_run_once(long unused)
{
	CUdeviceptr table, variable;
	int mode = RELAXED;

	(void)unused;
	start_and_begin(RELAXED);
	on_another_thread(store_by_default, 0);
	STORE(side, memory);
	OK(cuMemAlloc_v2(&table, MIB));
	OK(cuMemsetD8_v2(table, 0, MIB));
	STORE(NULL, table);
	/* Like a module's variable, that is in no block. */
	load_function("empty");
	OK(cuMemcpy((uintptr_t)&variable, (uintptr_t)&table, sizeof(table)));
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	STORE(NULL, memory);
	OK(cuThreadExchangeStreamCaptureMode(&mode));
	end(0);
}

/* The next stream may get the same handle, and what is allocated on it is no graph's. */
static void abandoned(long unused)
{
	CUdeviceptr scratch;

	(void)unused;
	start_and_begin(GLOBAL);
	STORE(NULL, memory);
	OK(cuStreamDestroy_v2(stream));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuMemAllocAsync(&scratch, MIB, stream)); /* site: after-abandoned */
	begin(GLOBAL);
	end(0);
}

static const struct scenario scenarios[] = {
	{"allocate", allocate},
	{"pin", pin_elsewhere},
	{"poll", poll_elsewhere},
	{"device", device_elsewhere},
	{"synchronize", synchronize},
	{"captured-event", captured_event},
	{"outside-event", outside_event},
	{"legacy", legacy},
	{"legacy-waits", legacy_waits},
	{"unmatched", unmatched},
	{"merge", merge},
	{"wrong-thread", wrong_thread},
	{"begin-legacy", begin_legacy},
	{"twice", twice},
	{"refused-launch", refused_launch},
	{"slow-culprit", slow_culprit},
	{"branches", branches},
	{"missed", missed},
	{"own", missed_per_thread},
	{"missed-copy", missed_copy},
	{"beside", missed_beside_set_up},
	{"meant-to-run-once", meant_to_run_once},
	{"abandoned", abandoned},
};

SCENARIO_MAIN(scenarios)
