// What the failing_*.cu programs and healthy.cu share. Each runs as PROGRAM CASE, and with `fixed`
// after that as its corrected twin. tests/failing_cases.py says what each case must be told, and
// finds the lines by the `site` comments at their ends.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define CHECK(call)                                                                                \
	do {                                                                                       \
		cudaError_t error = (call);                                                        \
		if (error != cudaSuccess) {                                                        \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__,                         \
				cudaGetErrorString(error));                                        \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

constexpr size_t KIB = 1024, MIB = 1024 * KIB, GIB = 1024 * MIB;

static bool fixed;

struct Case {
	const char *name;
	void (*run)();
};

__global__ void fill(float *x, int count, float value)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < count)
		x[i] = value;
}

__global__ void scale(float *x, int count, float factor)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < count)
		x[i] *= factor;
}

static int run_case(int count, char **words, std::initializer_list<Case> cases)
{
	fixed = count > 2 && !strcmp(words[2], "fixed");
	for (const Case &each : cases) {
		if (count == 2 + fixed && !strcmp(words[1], each.name)) {
			each.run();
			puts("done");
			return 0;
		}
	}
	fprintf(stderr, "usage: %s CASE [fixed]\ncases:", words[0]);
	for (const Case &each : cases)
		fprintf(stderr, " %s", each.name);
	fputc('\n', stderr);
	return 98;
}
