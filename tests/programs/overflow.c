/* Loads a kernel with NUMBER bytes of parameters, in each way that there is, and prints the result.
 */
#include <unistd.h>

#include "tests/programs/program.h"

#define FILE_NAME "big.ptx"

/* On the heap, and so in no binary. PTX_PADDING adds a comment of that many random letters. */
static char *make_ptx(long size)
{
	static const char pattern[] = PTX_HEADER(
		"%s") ".visible .entry small(.param .u64 p) { ret; }\n//%*s\n"
		      ".visible .entry big(.param .u32 n, .param .align 4 .b8 state[%ld]) { ret; }\n";
	const char *version = getenv("PTX_VERSION"), *padding = getenv("PTX_PADDING");
	int length = padding ? (int)strtol(padding, NULL, 10) : 0;
	char *ptx;

	REQUIRE(asprintf(&ptx, pattern, version ? version : "8.0", length, "", size - 4) > 0);
	for (char *comment = strstr(ptx, "//") + 2; length--;)
		comment[length] = (char)('a' + random() % 26);
	return ptx;
}

static void write_ptx(long size)
{
	FILE *file = fopen(FILE_NAME, "we");
	char *ptx = make_ptx(size);

	REQUIRE(file && fputs(ptx, file) >= 0 && !fclose(file));
	free(ptx);
}

static void say(CUresult result)
{
	printf("%d\n", result);
}

static void module(long size)
{
	char *ptx = make_ptx(size);
	CUmodule loaded;

	start_cuda();
	say(cuModuleLoadData(&loaded, ptx)); /* site: module */
	free(ptx);
}

static void repeated(long size)
{
	char *ptx = make_ptx(size);
	CUmodule loaded;

	start_cuda();
	for (volatile int i = 0; i < 5; i++)
		say(cuModuleLoadDataEx(&loaded, ptx, 0, NULL, NULL)); /* site: repeated */
	free(ptx);
}

static void module_file(long size)
{
	CUmodule loaded;

	write_ptx(size);
	start_cuda();
	say(cuModuleLoad(&loaded, FILE_NAME)); /* site: module-file */
	unlink(FILE_NAME);
}

/* The load succeeds, and its text is gone before the failure comes. */
static void library(long size)
{
	char *ptx = make_ptx(size);
	CUlibrary loaded;
	CUkernel kernel;

	start_cuda();
	OK(cuLibraryLoadData(&loaded, ptx, NULL, NULL, 0, NULL, NULL, 0));
	explicit_bzero(ptx, strlen(ptx));
	free(ptx);
	say(cuLibraryGetKernel(&kernel, loaded, "small")); /* site: library */
}

static void library_file(long size)
{
	CUlibrary loaded;
	CUkernel kernel;

	write_ptx(size);
	start_cuda();
	OK(cuLibraryLoadFromFile(&loaded, FILE_NAME, NULL, NULL, 0, NULL, NULL, 0));
	unlink(FILE_NAME);
	say(cuLibraryGetKernel(&kernel, loaded, "big")); /* site: library-file */
}

static void built_in(long size)
{
	static char ptx[1000];
	char *made = make_ptx(size);
	CUlibrary loaded;
	CUkernel kernel;

	snprintf(ptx, sizeof(ptx), "%s", made);
	free(made);
	start_cuda();
	OK(cuLibraryLoadData(&loaded, ptx, NULL, NULL, 0, NULL, NULL, 0));
	explicit_bzero(ptx, sizeof(ptx));
	say(cuLibraryGetKernel(&kernel, loaded, "big")); /* site: built-in */
}

static void linked(long size)
{
	char *ptx = make_ptx(size);
	size_t length = strlen(ptx) + 1;
	CUlinkState state;

	start_cuda();
	OK(cuLinkCreate_v2(0, NULL, NULL, &state));
	say(cuLinkAddData_v2(state, 1, ptx, length, "big", 0, NULL, NULL)); /* site: link */
	OK(cuLinkDestroy(state));
	free(ptx);
}

/* Failures that have nothing to do with the limit, and one lookup that is no failure of a load. */
static void otherwise(long unused)
{
	CUlibrary library;
	CUmodule loaded;
	CUkernel kernel;

	(void)unused;
	start_cuda();
	say(cuModuleLoadData(&loaded, PTX_HEADER("8.1") ".entry broken(.param .u32 n"));
	say(cuModuleLoadData(&loaded, NULL));
	say(cuModuleLoad(&loaded, "no such file"));
	OK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
	say(cuLibraryGetKernel(&kernel, library, "absent"));
}

static CUresult launch_too_wide(CUfunction f)
{
	int n = 1024;
	float alpha = 2.5F;
	CUdeviceptr none = 0;
	void *params[] = {&n, &alpha, &none, &none};

	return cuLaunchKernel(f, 1, 1, 1, 2048, 1, 1, 0, NULL, params, NULL); /* site: wide */
}

static void launches(long count)
{
	CUfunction function;

	start_cuda();
	function = load_function(SAXPY);
	for (volatile long i = 0; i < count; i++)
		REQUIRE(launch_too_wide(function) == CUDA_ERROR_INVALID_VALUE);
	/* So that a test can see what happens while the program runs. */
	pause_for_input("done");
}

/* Each is a failure of its own. */
static void many(long count)
{
	start_cuda();
	for (long i = 0; i < count; i++) {
		char *ptx = make_ptx(5000 + 4 * i);
		CUmodule loaded;

		REQUIRE(cuModuleLoadData(&loaded, ptx) == CUDA_ERROR_INVALID_PTX);
		free(ptx);
	}
	puts("done");
}

static const struct scenario scenarios[] = {
	{"module", module},   {"repeated", repeated},	      {"module-file", module_file},
	{"library", library}, {"library-file", library_file}, {"built-in", built_in},
	{"link", linked},     {"otherwise", otherwise},	      {"launches", launches},
	{"many", many},
};

SCENARIO_MAIN(scenarios)
