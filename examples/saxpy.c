/* A small program for `make demo`: y = a * x + y with the driver API, and one mistake. */
#include <stdio.h>
#include <stdlib.h>

#include "standin/driver_api.h"

#define COUNT (1 << 20)
#define BYTES (COUNT * sizeof(float))

static const char ptx[] =
	".version 7.0\n.target sm_52\n.address_size 64\n"
	".entry _Z5saxpyifPKfPf(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) {\n"
	" .reg .pred outside; .reg .b32 r<4>; .reg .f32 f<3>; .reg .b64 p<3>;\n"
	" mov.u32 r0, %ctaid.x; mov.u32 r1, %ntid.x; mov.u32 r2, %tid.x;\n"
	" mad.lo.s32 r0, r0, r1, r2; ld.param.u32 r3, [n];\n"
	" setp.ge.s32 outside, r0, r3; @outside ret;\n"
	" mul.wide.s32 p0, r0, 4; ld.param.u64 p1, [x]; ld.param.u64 p2, [y];\n"
	" add.s64 p1, p1, p0; add.s64 p2, p2, p0; ld.param.f32 f0, [a];\n"
	" ld.global.f32 f1, [p1]; ld.global.f32 f2, [p2];\n"
	" fma.rn.f32 f2, f0, f1, f2; st.global.f32 [p2], f2; ret;\n}\n";

static void check(CUresult result)
{
	if (result) {
		fprintf(stderr, "saxpy: CUDA error %d\n", result);
		exit(1);
	}
}

int main(void)
{
	static float host[COUNT];
	CUdeviceptr x, y;
	CUfunction saxpy;
	CUcontext context;
	CUmodule module;
	CUstream stream;
	int count = COUNT;
	float a = 2.5F;
	void *params[] = {&count, &a, &x, &y};

	for (int i = 0; i < COUNT; i++)
		host[i] = 2;
	check(cuInit(0));
	check(cuDevicePrimaryCtxRetain(&context, 0));
	check(cuCtxSetCurrent(context));
	check(cuModuleLoadData(&module, ptx));
	check(cuModuleGetFunction(&saxpy, module, "_Z5saxpyifPKfPf"));
	check(cuStreamCreate(&stream, 0));
	check(cuMemAlloc_v2(&x, BYTES));
	check(cuMemAlloc_v2(&y, BYTES));
	check(cuMemcpyHtoD_v2(x, host, BYTES));
	check(cuMemcpyHtoD_v2(y, host, BYTES));

	/* The mistake: a block cannot have 2048 threads, and nobody looks at the result. */
	cuLaunchKernel(saxpy, COUNT / 2048, 1, 1, 2048, 1, 1, 0, stream, params, NULL);
	check(cuLaunchKernel(saxpy, COUNT / 256, 1, 1, 256, 1, 1, 0, stream, params, NULL));
	check(cuStreamSynchronize(stream));
	check(cuMemcpyDtoH_v2(host, y, BYTES));
	check(cuMemFree_v2(x));
	check(cuMemFree_v2(y));
	check(cuStreamDestroy_v2(stream));
	printf("y[0] = %g\n", host[0]);
	return 0;
}
