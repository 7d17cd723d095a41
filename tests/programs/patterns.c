/* Ways in which device memory rises and falls. Only those that are marked deserve a finding. */
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "tests/programs/program.h"

#define BLOCK (64 * KIB)
#define STEPS 400
#define THREADS 8

static CUdeviceptr held[8 * STEPS];
static size_t held_count;
static CUfunction kernel;
static uint64_t seed;

static uint64_t random_below(uint64_t limit)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 33) % limit;
}

static void start(long number)
{
	seed = number;
	start_cuda();
	kernel = load_function(SAXPY);
}

static void work(CUdeviceptr on)
{
	int count = 0;
	float factor = 1;

	OK(launch_one(kernel, NULL, (void *[]){&count, &factor, &on, &on}));
	OK(cuStreamSynchronize(NULL));
}

static NEVER_INLINE CUdeviceptr hold(void)
{
	OK(cuMemAlloc_v2(&held[held_count], BLOCK)); /* site: hold */
	return held[held_count++];
}

static void free_down_to(size_t count)
{
	while (held_count > count)
		OK(cuMemFree_v2(held[--held_count]));
}

/* Three blocks in each iteration, of which one stays. */
static void climb(void)
{
	for (int step = 0; step < STEPS; step++) {
		for (volatile int i = 0; i < 3; i++)
			hold();
		work(held[held_count - 1]);
		free_down_to(held_count - 2);
		clock_sleep(MILLISECOND);
	}
}

static void growth(long number)
{
	start(number);
	climb();
	free_down_to(0);
}

static void growth_then_killed(long number)
{
	start(number);
	climb();
	raise(SIGKILL);
}

static void growth_by_epoch(long number)
{
	start(number);
	for (int step = 0; step < STEPS; step++) {
		for (volatile int i = 0; step % (STEPS / 8) == 0 && i < 10; i++)
			hold();
		work(0);
		clock_sleep(MILLISECOND);
	}
	free_down_to(0);
}

static void growing_block(long number)
{
	CUdeviceptr old = 0, larger;

	start(number);
	for (int step = 1; step <= STEPS; step++) {
		OK(cuMemAlloc_v2(&larger, step * BLOCK)); /* site: larger */
		work(larger);
		if (old)
			OK(cuMemFree_v2(old));
		old = larger;
	}
	OK(cuMemFree_v2(old));
}

static void late_leak(long percent)
{
	start(percent);
	for (int step = 0; step < STEPS; step++) {
		work(hold());
		if (step < STEPS * percent / 100)
			free_down_to(0);
	}
}

static void leak_beside_pool_and_cache(long number)
{
	CUdeviceptr pool[32], cache[40];
	CUevent event;

	start(number);
	for (size_t i = 0; i < ARRAY_SIZE(pool); i++)
		OK(cuMemAlloc_v2(&pool[i], BLOCK));
	for (size_t step = 0; step < STEPS; step++) {
		if (step < ARRAY_SIZE(cache))
			OK(cuMemAlloc_v2(&cache[step], BLOCK));
		OK(cuEventCreate(&event, 0)); /* site: event */
		work(0);
	}
}

static void leak_without_work(long count)
{
	start_cuda();
	while (count--)
		hold();
}

static void pool_then_killed(long number)
{
	leak_without_work(number);
	raise(SIGKILL);
}

static void pool(long size)
{
	start(0);
	for (long i = 0; i < size; i++)
		hold();
	for (int step = 0; step < STEPS; step++)
		work(0);
}

static void weights(long number)
{
	static char values[BLOCK];

	start(number);
	for (int layer = 0; layer < 100; layer++)
		OK(cuMemcpyHtoD_v2(hold(), values, BLOCK));
	for (int layer = 0; layer < 100; layer++)
		work(held[layer]);
}

static void batch(long number)
{
	start(number);
	for (int i = 0; i < 200; i++)
		OK(cuMemsetD8_v2(hold(), 0, BLOCK));
	free_down_to(0);
}

/* Full after that percentage of the run. */
static void warm_up(long percent)
{
	start(0);
	for (int step = 0; step < STEPS; step++)
		work(step * 100 < STEPS * percent ? hold() : 0);
}

static void cache(long number)
{
	CUdeviceptr by_length[100] = {0};

	start(number);
	for (int step = 0; step < STEPS; step++) {
		CUdeviceptr *entry = &by_length[random_below(ARRAY_SIZE(by_length))];

		if (!*entry)
			*entry = hold();
		work(*entry);
	}
}

static void bounded_cache(long percent)
{
	start(0);
	for (size_t step = 0, size = STEPS * percent / 100; step < STEPS; step++) {
		if (step >= size)
			OK(cuMemFree_v2(held[step - size]));
		work(hold());
	}
}

/* Frees wait until there are that many, so some are still pending at exit. */
static void sawtooth(long tooth)
{
	start(0);
	for (int step = 0; step < STEPS - 1; step++) {
		work(hold());
		if (held_count == (size_t)tooth)
			free_down_to(0);
	}
}

/* One block of each batch stays behind. */
static void leak_under_teeth(long tooth)
{
	start(0);
	for (size_t step = 1, kept = 0; step <= 30UL * tooth; step++) {
		work(hold());
		if (step % tooth == 0)
			free_down_to(++kept);
	}
}

static void rare_leak(long number)
{
	start(number);
	for (size_t step = 0, kept = 0; step < STEPS; step++) {
		work(hold());
		free_down_to(kept += !random_below(20));
	}
	printf("%zu\n", held_count);
}

static void train_then_evaluate(long number)
{
	start(number);
	for (int step = 0; step < 8 * STEPS; step++)
		work(step < 2 * STEPS ? hold() : 0);
}

static NEVER_INLINE void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		hold();
	work(0);
}

static void recursive_leak(long number)
{
	start(number);
	for (int step = 0; step < 60; step++)
		descend(1 + step % 20);
}

static void launch_a_batch(long size)
{
	start(0);
	for (long i = 0; i < size; i++)
		work(hold());
	free_down_to(0);
}

static CUcontext shared_context;
static pthread_barrier_t barrier;

static void *keep_a_buffer(void *unused)
{
	CUdeviceptr memory;

	OK(cuCtxSetCurrent(shared_context));
	OK(cuMemAlloc_v2(&memory, BLOCK));
	pthread_barrier_wait(&barrier);
	return unused;
}

static void run_threads(void *(*run)(void *), long count)
{
	pthread_t threads[THREADS];

	shared_context = start_cuda();
	pthread_barrier_init(&barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, run, (void *)count));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void buffer_for_each_thread(long number)
{
	run_threads(keep_a_buffer, number);
}

static void *churn(void *count)
{
	OK(cuCtxSetCurrent(shared_context));
	for (long left = (long)count; left--;) {
		CUdeviceptr memory;
		CUevent event;

		OK(cuMemAlloc_v2(&memory, KIB));
		OK(cuEventCreate(&event, 0));
		OK(cuMemFree_v2(memory));
		OK(cuEventDestroy_v2(event));
	}
	return NULL;
}

static void race(long count)
{
	run_threads(churn, count);
}

static const struct scenario scenarios[] = {
	{"growth", growth},
	{"growth-then-killed", growth_then_killed},
	{"growth-by-epoch", growth_by_epoch},
	{"growing-block", growing_block},
	{"late-leak", late_leak},
	{"leak-beside-pool-and-cache", leak_beside_pool_and_cache},
	{"leak-without-work", leak_without_work},
	{"pool-then-killed", pool_then_killed},
	{"pool", pool},
	{"weights", weights},
	{"batch", batch},
	{"warm-up", warm_up},
	{"cache", cache},
	{"bounded-cache", bounded_cache},
	{"sawtooth", sawtooth},
	{"leak-under-teeth", leak_under_teeth},
	{"rare-leak", rare_leak},
	{"train-then-evaluate", train_then_evaluate},
	{"recursive-leak", recursive_leak},
	{"launch-a-batch", launch_a_batch},
	{"buffer-for-each-thread", buffer_for_each_thread},
	{"race", race},
};

SCENARIO_MAIN(scenarios)
