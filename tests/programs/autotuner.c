/* Times three builds of one kernel as Triton's autotuner does, and then launches the second. */
#include <stdbool.h>

#include "tests/programs/program.h"

#define VARIANTS 3
#define TIMED_RUNS 20
#define LAUNCH(function, to)                                                                       \
	OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(to)}, NULL))

static CUfunction variants[VARIANTS], clear;
static CUdeviceptr output, scratch, cache;
static CUevent events[2];

static void start(void)
{
	CUmodule module;

	start_cuda();
	for (int i = 0; i < VARIANTS; i++)
		variants[i] = load_function("store");
	OK(cuModuleLoadData(&module, PTX_HEADER("8.1") ".entry clear(.param .u64 at) { ret; }\n"));
	OK(cuModuleGetFunction(&clear, module, "clear"));
	OK(cuMemAlloc_v2(&output, MIB));
	OK(cuMemAlloc_v2(&scratch, MIB));
	OK(cuMemAlloc_v2(&cache, MIB));
	OK(cuEventCreate(&events[0], 0));
	OK(cuEventCreate(&events[1], 0));
}

static NEVER_INLINE void time_one(CUfunction function, CUdeviceptr buffer, bool resets)
{
	for (int run = 0; run < 100; run++)
		LAUNCH(function, buffer);
	for (int run = 0; run < TIMED_RUNS; run++) {
		LAUNCH(clear, cache);
		if (resets)
			LAUNCH(clear, buffer);
		OK(cuEventRecord(events[0], NULL));
		LAUNCH(function, buffer); /* site: timed */
		OK(cuEventRecord(events[1], NULL));
	}
	OK(cuCtxSynchronize());
}

static NEVER_INLINE void tune(CUdeviceptr buffer, bool resets)
{
	for (volatile int i = 0; i < VARIANTS; i++)
		time_one(variants[i], buffer, resets);
}

static NEVER_INLINE void run_winner(void)
{
	LAUNCH(variants[1], output); /* site: real */
}

static void unreset(long later_launches)
{
	start();
	tune(output, false);
	run_winner();
	OK(cuMemsetD8_v2(output, 0, MIB));
	while (later_launches--)
		LAUNCH(variants[1], output);
}

static void reset_only_for_timing(long unused)
{
	(void)unused;
	start();
	tune(output, true);
	run_winner();
}

static void in_rounds(long runs_winner)
{
	start();
	for (volatile int round = 0; round < 2; round++)
		tune(output, false);
	if (runs_winner)
		run_winner();
}

static void reset(long how)
{
	CUdeviceptr inside;

	start();
	tune(output, false);
	inside = output + KIB;
	if (how == 0)
		LAUNCH(clear, output);
	else if (how == 1)
		LAUNCH(clear, inside);
	else if (how == 2)
		OK(cuMemsetD8Async(output, 0, MIB, NULL));
	else
		OK(cuMemcpyDtoDAsync_v2(output, scratch, MIB, NULL));
	run_winner();
}

static void on_scratch(long unused)
{
	(void)unused;
	start();
	tune(scratch, false);
	run_winner();
}

/* With 1, it is also compared with a kernel of another name. */
static void benchmark(long compares)
{
	start();
	time_one(variants[1], output, false);
	if (compares)
		time_one(clear, output, false);
	run_winner();
}

static const struct scenario scenarios[] = {
	{"unreset", unreset},	    {"reset-only-for-timing", reset_only_for_timing},
	{"in-rounds", in_rounds},   {"reset", reset},
	{"on-scratch", on_scratch}, {"benchmark", benchmark},
};

SCENARIO_MAIN(scenarios)
