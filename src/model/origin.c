#include "model/origin.h"

#include <stddef.h>

#include "base/globs.h"
#include "base/installed.h"

#define PACKAGES "*-packages/"
/* A depot can be anywhere. It keeps a version of a package under five characters of its hash. */
#define DEPOT "*/packages/"
#define HEX8 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define SLUG "/[[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]][[:alnum:]]/"

/* The first row that matches decides. Each glob in a row ends with a NUL. */
struct rule {
	enum origin origin;
	const char *globs;
};

static const struct rule objects[] = {
	{ORIGIN_DRIVER, "*/libcuda.so*\0*/libnvidia-*\0"},
	{ORIGIN_RUNTIME, "*/libcudart[.-]*\0*/cupy_backends/cuda/api/*\0"},
	{ORIGIN_INTERPRETER, "*/libpython3*\0*/bin/python\0*/bin/python3*\0*/libffi[.-]*\0"
			     "*/lib-dynload/_ctypes.*\0*/libjulia[.-]*\0*/bin/julia\0"
			     "*/julia/sys.so\0*/julia/libLLVM*\0*/julia/libuv.*\0"},
	{ORIGIN_SYSTEM,
	 "*/libc.so*\0*/libc-2.*\0*/ld-linux*\0*/ld-2.*\0*/libstdc++.so*\0*/libc++*.so*\0"
	 "*/libpthread*\0*/libgcc_s*\0*/libgomp*\0*/libomp*\0*/lib-dynload/*\0"
	 "linux-vdso*\0"},
	{ORIGIN_BINDING, "*/libtorch_python.so\0*/libculens.so*\0"},
	{ORIGIN_FRAMEWORK,
	 "*/libcublas*\0*/libcudnn*\0*/libnccl*\0*/libcufft*\0*/libcurand*\0*/libcusolver*\0"
	 "*/libcusparse*\0*/libcutensor*\0*/libcupti*\0*/libnvrtc*\0*/libnvJitLink*\0*/libnvvm*\0"
	 "*/libnvinfer*\0"
	 "*/libnvshmem*\0*/libc10*\0*/libtorch*\0*/libtensorflow*\0*/libonnxruntime*\0*/jaxlib/*\0"
	 "*/jax_plugins/*\0*/jax_cuda*_plugin/*\0*/cupy/cuda/*memory.*\0"},
	{ORIGIN_BINDING, PACKAGES "cupy*\0" PACKAGES "cuda/*\0" PACKAGES "numba*\0" PACKAGES
				  "triton/*\0" PACKAGES "torch/*\0" PACKAGES
				  "numpy*\0*/.triton/*\0*/cuda_utils.*\0*/__triton_launcher.*\0"},
	/* A depot's package images, whose places go by their files, and its artifacts. */
	{ORIGIN_PACKAGE, "*/compiled/v1.*\0*/artifacts/" HEX8 HEX8 HEX8 HEX8 HEX8 "/*\0"},
};

static const struct rule python_files[] = {
	{ORIGIN_BINDING,
	 PACKAGES "torch/*\0" PACKAGES "jax*/*\0" PACKAGES "cupy*/*\0" PACKAGES "cuda/*\0" PACKAGES
		  "numba*/*\0" PACKAGES "triton/*\0" PACKAGES "numpy/*\0"},
	{ORIGIN_PACKAGE, PACKAGES "*\0"},
	/* Our own binding, also where it is not installed: a test's runs must read the same. */
	{ORIGIN_PACKAGE, "*/python/culens/*\0*/culens/_pytest_*.py\0*/pytest_culens.py\0"},
	{ORIGIN_SYSTEM, "<frozen *\0*/lib/python3*/*\0*/lib64/python3*/*\0"},
	{ORIGIN_USER, "*.py\0"},
	/* What pip writes to start a package. */
	{ORIGIN_SYSTEM, "*/bin/*\0"},
};

static const struct rule julia_files[] = {
	{ORIGIN_BINDING,
	 DEPOT "CUDA*" SLUG "*\0" DEPOT "cu[A-Z]*" SLUG "*\0" DEPOT "GPU*" SLUG "*\0"},
	{ORIGIN_PACKAGE, "*/.julia/packages/*\0" DEPOT "*" SLUG "src/*\0" DEPOT "*" SLUG
			 "ext/*\0" DEPOT "*" SLUG "lib/*\0"},
	/* Only Base's files have relative names. */
	{ORIGIN_SYSTEM,
	 "[!/]*.jl\0*/share/julia/base/*\0*/share/julia/Compiler/*\0*/stdlib/v1.*\0"},
};

static const struct rule source_files[] = {
	{ORIGIN_RUNTIME, "*/tmpxft_*\0*.stub.c\0*/include/cuda_runtime*\0*/include/crt/*\0"},
	{ORIGIN_SYSTEM, "/usr/include/*\0/usr/lib/*\0*/include/c++/*\0*/cuda*/include/*\0"
			"*/include/thrust/*\0" PACKAGES "*\0"},
};

/* For code without lines: what is linked in statically. */
static const struct rule functions[] = {
	{ORIGIN_RUNTIME, "cuda[A-Z]*\0__cuda*\0libcudart_static_*\0cudart::*\0__device_stub__*\0"},
	{ORIGIN_SYSTEM,
	 "_start\0operator new*\0operator delete*\0std::*\0__gnu_cxx::*\0thrust::*\0"},
};

static const struct pool pools[] = {
	{"PyTorch", "*/libc10_cuda*\0", true, "PYTORCH_NO_CUDA_MEMORY_CACHING=1"},
	{"JAX", "*/xla_cuda_plugin*\0*/jaxlib/*\0", false, "XLA_PYTHON_CLIENT_ALLOCATOR=platform"},
	{"CuPy", "*/cupy/cuda/memory.*\0", false, "cupy.cuda.set_allocator(None)"},
};

static enum origin look_up(const struct rule *rules, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (globs_match(rules[i].globs, name))
			return rules[i].origin;
	return ORIGIN_USER;
}

enum origin origin_of_object(const char *path)
{
	enum origin origin = look_up(objects, ARRAY_SIZE(objects), path);

	return origin == ORIGIN_USER && path_is_installed(path) ? ORIGIN_PACKAGE : origin;
}

enum origin origin_of_python(const char *file)
{
	return look_up(python_files, ARRAY_SIZE(python_files), file);
}

enum origin origin_of_julia(const char *file, uint32_t line)
{
	/* Generated code has no line, whoever wrote its generator. */
	if (!file || (!line && !file_is_julia(file)))
		return ORIGIN_SYSTEM;
	return look_up(julia_files, ARRAY_SIZE(julia_files), file);
}

bool file_is_julia(const char *file)
{
	return file && globs_match("*.jl\0", file);
}

bool function_is_julia_wrapper(const char *function)
{
	return function &&
	       globs_match("jfptr_*_[0-9]*\0jlcapi_*_[0-9]*\0jlplt_*_[0-9]*\0tojlinvoke[0-9]*\0"
			   "jl_fvar_base*\0",
			   function);
}

enum origin origin_of_code(const char *function, const char *file)
{
	return file ? look_up(source_files, ARRAY_SIZE(source_files), file)
		    : look_up(functions, ARRAY_SIZE(functions), function);
}

const struct pool *pool_of_object(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++)
		if (globs_match(pools[i].objects, path))
			return &pools[i];
	return NULL;
}

const struct pool *pool_without_tensors(const struct pool *pool)
{
	static const struct pool unheard = {"PyTorch", "", false, "`culens run`"};

	return pool->tells_of_tensors ? &unheard : pool;
}
