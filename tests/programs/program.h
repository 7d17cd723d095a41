/* What the test programs and benchmarks share. They run on the stand-in and on a real driver. */
#ifndef CULENS_TESTS_PROGRAM_H
#define CULENS_TESTS_PROGRAM_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "standin/driver_api.h"

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),    \
			exit(99)))
#define OK(call) REQUIRE((call) == CUDA_SUCCESS)

#define PTX_HEADER(version) ".version " version "\n.target sm_70\n.address_size 64\n"

/* saxpy(int, float, float const*, float*), which does nothing; and one that stores. */
#define SAXPY "_Z5saxpyifPKfPf"
#define PTX                                                                                        \
	PTX_HEADER("8.1")                                                                          \
	".entry " SAXPY "(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) { ret; }\n"  \
	".entry empty() { ret; }\n"                                                                \
	".entry mixed(.param .u8 a, .param .align 16 .b8 b[32], .param .u16 c, .param .u64 d)"     \
	" { ret; }\n"                                                                              \
	".entry huge(.param .align 4 .b8 a[32764]) { ret; }\n"                                     \
	".entry store(.param .u64 to) { .reg .b64 p; ld.param.u64 p, [to];"                        \
	" st.global.u32 [p], 1; ret; }\n"

static inline CUcontext start_cuda(void)
{
	CUcontext context;

	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&context, 0));
	OK(cuCtxSetCurrent(context));
	return context;
}

static inline CUfunction load_function(const char *name)
{
	CUfunction function;
	CUmodule module;

	OK(cuModuleLoadData(&module, PTX));
	OK(cuModuleGetFunction(&function, module, name));
	return function;
}

/* As the runtime does: the launch gets a CUkernel. */
static inline CUkernel load_kernel(const char *name)
{
	CUlibrary library;
	CUkernel kernel;

	OK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
	OK(cuLibraryGetKernel(&kernel, library, name));
	return kernel;
}

static inline CUresult launch_one(CUfunction function, CUstream stream, void **params)
{
	return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL);
}

static inline void pause_for_input(const char *prompt)
{
	puts(prompt);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

struct scenario {
	const char *name;
	void (*run)(long number);
};

/* Usage: PROGRAM SCENARIO [NUMBER] */
#define SCENARIO_MAIN(scenarios)                                                                   \
	int main(int count, char **words)                                                          \
	{                                                                                          \
		setvbuf(stdout, NULL, _IOLBF, 0);                                                  \
		for (size_t i = 0; count > 1 && i < ARRAY_SIZE(scenarios); i++) {                  \
			if (!strcmp((scenarios)[i].name, words[1])) {                              \
				(scenarios)[i].run(count > 2 ? strtol(words[2], NULL, 10) : 0);    \
				return 0;                                                          \
			}                                                                          \
		}                                                                                  \
		fputs("no such scenario\n", stderr);                                               \
		return 98;                                                                         \
	}

#endif
