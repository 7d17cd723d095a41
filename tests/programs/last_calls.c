/* Programs that die, or hang until a line comes on standard input. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/program.h"

static CUcontext context;
static CUkernel store;
static CUdeviceptr memory;
static sem_t ready;

static void set_up(void)
{
	context = start_cuda();
	store = load_kernel("store");
	OK(cuMemAlloc_v2(&memory, 4096));
	REQUIRE(!sem_init(&ready, 0, 0));
}

static NEVER_INLINE void launch(CUstream stream)
{
	void *params[] = {&memory};

	OK(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL)); /* site: launch */
}

static void start_threads(long count, void *(*run)(void *))
{
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		REQUIRE(!pthread_create(&thread, NULL, run, (void *)i) && !sem_wait(&ready));
	}
}

static void *fill_and_rest(void *number)
{
	OK(cuCtxSetCurrent(context));
	for (long i = 1; i <= 100; i++)
		OK(cuMemsetD8_v2(memory, (long)number, i)); /* site: fill */
	sem_post(&ready);
	for (;;)
		pause();
}

/* The main thread dies in the driver, while the others rest. */
static void crash(long threads)
{
	set_up();
	start_threads(threads, fill_and_rest);
	launch(NULL);
	cuCtxGetDevice((CUdevice *)8);
}

static pthread_key_t late_key;

static void call_late(void *unused)
{
	(void)unused;
	OK(cuCtxSetCurrent(context));
}

static void *come_and_go(void *unused)
{
	OK(cuCtxSetCurrent(context));
	pthread_setspecific(late_key, &late_key);
	return unused;
}

/* Each of the threads has ended, and made a call after that from a destructor. */
static void abort_alone(long threads)
{
	set_up();
	REQUIRE(!pthread_key_create(&late_key, call_late));
	for (long i = 0; i < threads; i++) {
		pthread_t thread;

		REQUIRE(!pthread_create(&thread, NULL, come_and_go, NULL) &&
			!pthread_join(thread, NULL));
	}
	launch(NULL);
	REQUIRE(cuLaunchKernel(store, 1, 1, 1, 2048, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
	abort();
}

/* The handle of a kernel that is unloaded may come to mean the next. */
static void reload(long unused)
{
	const char *names[] = {"store", "empty"};
	CUfunction function;
	CUmodule module;

	(void)unused;
	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		OK(cuModuleLoadData(&module, PTX));
		OK(cuModuleGetFunction(&function, module, names[i]));
		OK(launch_one(function, NULL, (void *[]){&memory}));
		OK(cuModuleUnload(module));
	}
	abort();
}

static void wait_for_input(void *unused)
{
	(void)unused;
	pause_for_input("blocked");
}

static CUstream blocked_stream(void)
{
	CUstream stream;

	set_up();
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	/* Now, since to load a kernel may wait for the device. */
	launch(stream);
	OK(cuLaunchHostFunc(stream, wait_for_input, NULL));
	return stream;
}

static CUstream stuck;

static void *wait_too(void *unused)
{
	OK(cuCtxSetCurrent(context));
	sem_post(&ready);
	OK(cuStreamSynchronize(stuck));
	sem_post(&ready);
	return unused;
}

static void hang(long threads)
{
	stuck = blocked_stream();
	start_threads(threads, wait_too);
	OK(cuStreamSynchronize(stuck));
	while (threads--)
		sem_wait(&ready);
}

static void poll_for_ever(long unused)
{
	CUstream stream = blocked_stream();

	(void)unused;
	while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
		clock_sleep(MILLISECOND);
}

static const struct scenario scenarios[] = {
	{"crash", crash}, {"abort_alone", abort_alone}, {"reload", reload},
	{"hang", hang},	  {"poll", poll_for_ever},
};

SCENARIO_MAIN(scenarios)
