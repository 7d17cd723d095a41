/* Uses the CUDA runtime, well and badly, and forks. It runs on the stand-ins and on the real ones.
 */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "standin/cudart/runtime_api.h"
#include "tests/programs/program.h"

#define FINE(call) REQUIRE((call) == cudaSuccess)
#define COPY_DEFAULT 4
#define PER_THREAD_STREAM ((void *)2)

static void *inherited;

static void work(long unused)
{
	void *block;

	(void)unused;
	FINE(cudaSetDevice(0));
	FINE(cudaMalloc(&block, MIB));
	FINE(cudaMemcpy2DAsync(block, 64, (char *)block + KIB, 64, 64, 2, COPY_DEFAULT,
			       PER_THREAD_STREAM));
	FINE(cudaDeviceSynchronize());
	FINE(cudaFree(block));
}

static void bad_device(long times)
{
	for (long i = 0; i < times; i++) {
		errno = EDOM;
		REQUIRE(cudaSetDevice(99) == cudaErrorInvalidDevice); /* site: device */
		REQUIRE(errno == EDOM || !i); /* The first call starts the runtime. */
		REQUIRE(cudaPeekAtLastError() == cudaErrorInvalidDevice);
		REQUIRE(cudaGetLastError() == cudaErrorInvalidDevice);
		FINE(cudaGetLastError());
	}
}

static void bad_pitch(long unused)
{
	void *block;

	(void)unused;
	FINE(cudaMalloc(&block, MIB));
	REQUIRE(cudaMemcpy2DAsync(block, 32, (char *)block + KIB, 48, 64, 2, COPY_DEFAULT,
				  PER_THREAD_STREAM) == cudaErrorInvalidPitchValue);
	FINE(cudaFree(block));
}

static void too_much(long unused)
{
	void *block = NULL;

	(void)unused;
	REQUIRE(cudaMalloc(&block, 1UL << 50) != cudaSuccess);
	REQUIRE(cudaMemset(block, 0, KIB) == cudaErrorInvalidValue);
}

static void carry_on(long unused)
{
	void *block = NULL;

	(void)unused;
	cudaSetDevice(0); /* site: start */
	cudaMalloc(&block, MIB);
	cudaDeviceSynchronize();
}

static void free_staging(void *staging)
{
	REQUIRE(cudaFreeHost(staging) == cudaErrorNotPermitted); /* site: callback */
}

static void callback(long unused)
{
	void *staging;

	(void)unused;
	FINE(cudaMallocHost(&staging, MIB));
	FINE(cudaLaunchHostFunc(NULL, free_staging, staging));
	FINE(cudaDeviceSynchronize());
	FINE(cudaFreeHost(staging));
}

static void await_word(void *word)
{
	while (!*(_Atomic int *)word)
		usleep(100);
}

static void poll_stream(long unused)
{
	static _Atomic int word;

	(void)unused;
	FINE(cudaLaunchHostFunc(NULL, await_word, (void *)&word));
	REQUIRE(cudaStreamQuery(NULL) == cudaErrorNotReady);
	word = 1;
	FINE(cudaDeviceSynchronize());
}

static void use(void)
{
	void *block;

	REQUIRE(cudaMalloc(&block, MIB) == cudaErrorInitializationError); /* site: use */
	for (int i = 0; i < 3; i++)
		REQUIRE(cudaDeviceSynchronize() == cudaErrorInitializationError);
}

static void fork_children(long count, void (*child)(void))
{
	for (long i = 0; i < count; i++) {
		pid_t pid = fork(); /* site: fork */
		int status;

		if (!pid) {
			child();
			exit(0);
		}
		REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
	}
}

static void initialise(void)
{
	FINE(cudaMalloc(&inherited, MIB)); /* site: init */
}

static void use_in_grandchild(void)
{
	if (!fork()) {
		use();
		exit(0);
	}
	wait(NULL);
}

static void release(void)
{
	cudaFree(inherited);
}

static void release_then_use(void)
{
	release();
	use();
}

static void release_at_exit(void)
{
	atexit(release);
}

static void choose_device(void)
{
	cudaSetDevice(0);
}

static void probe(void)
{
	CUcontext context;

	cuCtxGetCurrent(&context);
}

static void idle(void)
{
}

static void run_program(void)
{
	execl("/proc/self/exe", "runtime", "work", NULL);
	exit(1);
}

static void work_in_child(void)
{
	work(0);
}

#define FORKING(child)                                                                             \
	static void fork_to_##child(long count)                                                    \
	{                                                                                          \
		initialise();                                                                      \
		fork_children(count, child);                                                       \
		FINE(cudaFree(inherited));                                                         \
	}

FORKING(use)
FORKING(use_in_grandchild)
FORKING(release)
FORKING(release_then_use)
FORKING(release_at_exit)
FORKING(choose_device)
FORKING(probe)
FORKING(idle)
FORKING(run_program)

static void fork_first(long count)
{
	fork_children(count, work_in_child);
	work(0);
}

static const struct scenario scenarios[] = {
	{"work", work},
	{"device", bad_device},
	{"pitch", bad_pitch},
	{"too-much", too_much},
	{"carry-on", carry_on},
	{"callback", callback},
	{"poll", poll_stream},
	{"fork-use", fork_to_use},
	{"fork-grandchild", fork_to_use_in_grandchild},
	{"fork-release", fork_to_release},
	{"fork-release-use", fork_to_release_then_use},
	{"fork-atexit", fork_to_release_at_exit},
	{"fork-device", fork_to_choose_device},
	{"fork-probe", fork_to_probe},
	{"fork-idle", fork_to_idle},
	{"fork-exec", fork_to_run_program},
	{"fork-first", fork_first},
};

SCENARIO_MAIN(scenarios)
