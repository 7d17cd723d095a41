/* A small program that leaks: each step borrows a scratch buffer, and one way out forgets it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/driver_api.h"

#define STEPS 200
#define WEIGHT_BYTES (64 << 20)
#define SCRATCH_BYTES (4 << 20)

static const char ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
			  ".entry forward(.param .u64 weights, .param .u64 scratch) { ret; }\n"
			  ".entry backward(.param .u64 weights, .param .u64 scratch) { ret; }\n";

static CUfunction forward, backward;

static void check(CUresult result)
{
	if (result) {
		fprintf(stderr, "leaky: CUDA error %d\n", result);
		exit(1);
	}
}

static void step(CUdeviceptr weights, int training)
{
	CUdeviceptr scratch;
	void *params[] = {&weights, &scratch};

	check(cuMemAlloc_v2(&scratch, SCRATCH_BYTES));
	check(cuLaunchKernel(forward, 1024, 1, 1, 256, 1, 1, 0, NULL, params, NULL));
	if (!training)
		return; /* The mistake. */
	check(cuLaunchKernel(backward, 1024, 1, 1, 256, 1, 1, 0, NULL, params, NULL));
	check(cuMemFree_v2(scratch));
}

int main(int count, char **words)
{
	int training = count > 1 && !strcmp(words[1], "train");
	CUdeviceptr weights;
	CUcontext context;
	CUmodule module;

	check(cuInit(0));
	check(cuDevicePrimaryCtxRetain(&context, 0));
	check(cuCtxSetCurrent(context));
	check(cuModuleLoadData(&module, ptx));
	check(cuModuleGetFunction(&forward, module, "forward"));
	check(cuModuleGetFunction(&backward, module, "backward"));
	check(cuMemAlloc_v2(&weights, WEIGHT_BYTES));
	for (int i = 0; i < STEPS; i++)
		step(weights, training);
	check(cuCtxSynchronize());
	printf("%d steps\n", STEPS);
	return 0;
}
