/*
 * A benchmark worker: calls REQUESTS REPLIES CORE. It says "ready". Then for each line "WHAT COUNT"
 * it does that many, and replies with the nanoseconds that each one took.
 */
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/x86_64.h"
#include "tests/programs/program.h"

#define MIX_KERNELS 4
#define TENSORS 255

static CUkernel saxpy, mix_kernels[MIX_KERNELS];
static CUcontext context;
static CUstream stream;
static CUevent event;

static void cheap_call(long count)
{
	CUdevice device;

	while (count--)
		OK(cuCtxGetDevice(&device));
}

static void launch(long count)
{
	uint64_t values[] = {1024, 0, 0x7f0000001000, 0x7f0000002000};
	void *params[] = {values, values + 1, values + 2, values + 3};

	while (count--)
		OK(launch_one(saxpy, stream, params));
	OK(cuStreamSynchronize(stream));
}

/* The least that a tracer can do: two reads of the clock, and one record of a cache line. */
static void floor_of_a_record(long count)
{
	static struct {
		_Alignas(CPU_CACHE_LINE) uint64_t words[8];
	} ring[MIB / CPU_CACHE_LINE];
	static _Atomic uint64_t head;

	for (long i = 0; i < count; i++) {
		volatile uint64_t *record = ring[i % ARRAY_SIZE(ring)].words;

		record[0] = cpu_ticks();
		record[1] = cpu_ticks();
		for (int word = 2; word < 8; word++)
			record[word] = i;
		atomic_store_explicit(&head, i, memory_order_release);
	}
}

static uint64_t next_random(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005 + 1442695040888963407;
	return state >> 33;
}

/* Parameters of 32 bytes to 4 KB, mostly zeros, with some of a step's tensors among them. */
static void mixed_launch(void)
{
	static uint64_t block[512];
	uint64_t choice = next_random() % 16;

	for (size_t i = 0; i < 4; i++)
		block[i] = 0x7f0000000000 + next_random() % TENSORS * 0x24c00;
	OK(launch_one(mix_kernels[(choice > 6) + (choice > 11) + (choice > 14)], stream,
		      (void *[]){block}));
}

/* The shares of ResNet-18 training in PyTorch, in percent. */
static void pytorch_mix(long count)
{
	unsigned flags;
	int value;

	for (long i = 0; i < count; i++) {
		long share = i * 37 % 100;

		if (share < 45)
			OK(cuCtxGetDevice(&value));
		else if (share < 69)
			OK(cuDevicePrimaryCtxGetState(0, &flags, &value));
		else if (share < 87)
			OK(cuKernelGetAttribute(&value, (int)share % 8,
						mix_kernels[next_random() % MIX_KERNELS], 0));
		else if (share < 93)
			mixed_launch();
		else if (share < 98)
			OK(cuCtxGetCurrent(&context));
		else
			OK(cuEventRecord(event, stream));
	}
}

static void prepare(void)
{
#define ENTRY(name, bytes) ".entry " name "(.param .align 8 .b8 p[" bytes "]) { ret; }\n"
	static const char ptx[] = PTX_HEADER("8.1") ENTRY("k0", "32") ENTRY("k1", "256")
		ENTRY("k2", "1024") ENTRY("k3", "4096");
	CUlibrary library;

	context = start_cuda();
	saxpy = load_kernel(SAXPY);
	OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
	for (int i = 0; i < MIX_KERNELS; i++)
		OK(cuLibraryGetKernel(&mix_kernels[i], library, (char[]){'k', (char)('0' + i), 0}));
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
}

static const struct scenario jobs[] = {{"call", cheap_call},
				       {"launch", launch},
				       {"floor", floor_of_a_record},
				       {"mix", pytorch_mix}};

int main(int count, char **words)
{
	FILE *requests, *replies;
	char line[100];
	cpu_set_t core;

	REQUIRE(count == 4 && (requests = fopen(words[1], "r")) &&
		(replies = fopen(words[2], "w")));
	CPU_ZERO(&core);
	CPU_SET(strtol(words[3], NULL, 10), &core);
	REQUIRE(!sched_setaffinity(0, sizeof(core), &core));
	prepare();
	fputs("ready\n", replies);
	fflush(replies);
	while (fgets(line, sizeof(line), requests)) {
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
			long repeats = strtol(line + strcspn(line, " "), NULL, 10);
			int64_t start = clock_ns(CLOCK_MONOTONIC);

			if (strncmp(line, jobs[i].name, strlen(jobs[i].name)) != 0)
				continue;
			jobs[i].run(repeats);
			fprintf(replies, "%f\n",
				(double)(clock_ns(CLOCK_MONOTONIC) - start) / (double)repeats);
			fflush(replies);
		}
	}
	return 0;
}
