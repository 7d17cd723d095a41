/* Handles, and all that the library asks of the driver. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "standin/cudnn/state.h"

#define HANDLE_MEMORY (256 * KIB)

#define KERNEL(name)                                                                               \
	".entry " name "(.param .u64 out, .param .u64 a, .param .u64 b, .param .u64 workspace)"    \
	" { .reg .b64 p; ld.param.u64 p, [out]; st.global.u8 [p], 0; ret; }\n"

#define DRIVER_FUNCTIONS(F)                                                                        \
	F(cuInit);                                                                                 \
	F(cuCtxGetCurrent);                                                                        \
	F(cuCtxSetCurrent);                                                                        \
	F(cuDevicePrimaryCtxRetain);                                                               \
	F(cuLibraryLoadData);                                                                      \
	F(cuLibraryGetKernel);                                                                     \
	F(cuLaunchKernel);                                                                         \
	F(cuLaunchHostFunc);                                                                       \
	F(cuMemAlloc_v2);                                                                          \
	F(cuMemFree_v2);                                                                           \
	F(cuStreamCreate);                                                                         \
	F(cuStreamDestroy_v2);                                                                     \
	F(cuStreamIsCapturing);                                                                    \
	F(cuStreamQuery);                                                                          \
	F(cuStreamSynchronize);                                                                    \
	F(cuEventCreate);                                                                          \
	F(cuEventDestroy_v2)

/* By this the agent knows to say, in the recording, that no GPU was involved. */
__attribute__((visibility("default"))) const char culens_stand_in[] = "1";

static const char ptx[] =
	".version 8.0\n.target sm_70\n.address_size 64\n" KERNEL("stand_in_forward")
		KERNEL("stand_in_backward_data") KERNEL("stand_in_backward_filter")
			KERNEL("stand_in_add") KERNEL("stand_in_fill");
static const char *const kernel_names[] = {
	[FORWARD] = "stand_in_forward",
	[BACKWARD_DATA] = "stand_in_backward_data",
	[BACKWARD_FILTER] = "stand_in_backward_filter",
	[ADD] = "stand_in_add",
	[FILL] = "stand_in_fill",
};

static struct {
#define POINTER(name) __typeof__(&(name)) name
	DRIVER_FUNCTIONS(POINTER);
} driver;
static CUkernel kernels[ARRAY_SIZE(kernel_names)];
static bool driver_is_ready;

/* As the runtime inside cuDNN does, so that the library loads where there is no driver. */
static void load_driver(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	CUlibrary code;

	/* A real device's memory is out of the CPU's reach. */
	if (!library || !dlsym(library, "culens_stand_in"))
		return;
#define LOOK_UP(name) driver.name = dlsym(library, #name)
	DRIVER_FUNCTIONS(LOOK_UP);
	if (driver.cuInit(0) || driver.cuLibraryLoadData(&code, ptx, NULL, NULL, 0, NULL, NULL, 0))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (driver.cuLibraryGetKernel(&kernels[i], code, kernel_names[i]))
			return;
	driver_is_ready = true;
}

/* A thread that has no context gets the primary one, as it does from the runtime. */
static bool enter_context(void)
{
	CUcontext context;

	if (driver.cuCtxGetCurrent(&context))
		return false;
	return context ||
	       (!driver.cuDevicePrimaryCtxRetain(&context, 0) && !driver.cuCtxSetCurrent(context));
}

void *device_allocate(size_t size)
{
	CUdeviceptr memory;

	return enter_context() && !driver.cuMemAlloc_v2(&memory, size) ? (void *)memory : NULL;
}

void device_free(const void *memory)
{
	if (memory)
		driver.cuMemFree_v2((uintptr_t)memory);
}

/* Accepts a half-built handle. */
static void handle_destroy(cudnnHandle_t handle)
{
	if (handle->event)
		driver.cuEventDestroy_v2(handle->event);
	if (handle->own_stream)
		driver.cuStreamDestroy_v2(handle->own_stream);
	device_free((void *)handle->memory);
	free(handle);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	cudnnHandle_t made;

	ENTER(NULL, ADDRESS("handle", "host"), (void *)handle);
	REJECT_IF(!handle);
	pthread_once(&once, load_driver);
	FAIL_IF(!driver_is_ready || !enter_context(), CUDNN_STATUS_NOT_INITIALIZED);
	RETURN_IF_FAILED(descriptor_create(&made, sizeof(*made)));
	if (driver.cuMemAlloc_v2(&made->memory, HANDLE_MEMORY) ||
	    driver.cuStreamCreate(&made->own_stream, CU_STREAM_NON_BLOCKING) ||
	    driver.cuEventCreate(&made->event, CU_EVENT_DISABLE_TIMING)) {
		handle_destroy(made);
		return log_failure(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
				   "no room for the handle");
	}
	*handle = made;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
	ENTER_PLAIN(NULL);
	if (handle) {
		enter_context();
		handle_destroy(handle);
	}
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream)
{
	ENTER(handle, ARGUMENT("streamId", "cudaStream_t", "%p"), (void *)stream);
	REJECT_IF(!handle);
	handle->stream = stream;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, CUstream *stream)
{
	ENTER_PLAIN(handle);
	REJECT_IF(!handle || !stream);
	*stream = handle->stream;
	return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion(void)
{
	ENTER_PLAIN(NULL);
	return CUDNN_VERSION;
}

cudnnStatus_t handle_synchronize(cudnnHandle_t handle)
{
	FAIL_IF(driver.cuStreamSynchronize(handle->stream), CUDNN_STATUS_EXECUTION_FAILED);
	return CUDNN_STATUS_SUCCESS;
}

static void compute_and_free(void *job)
{
	job_compute(job);
	free(job);
}

static cudnnStatus_t compute_later(CUstream stream, const struct job *job)
{
	struct job *copy;

	RETURN_IF_FAILED(descriptor_create(&copy, sizeof(*copy)));
	*copy = *job;
	if (!driver.cuLaunchHostFunc(stream, compute_and_free, copy))
		return CUDNN_STATUS_SUCCESS;
	free(copy);
	return log_failure(CUDNN_STATUS_EXECUTION_FAILED, "the stream takes no work");
}

static CUresult launch(CUstream stream, const struct job *job)
{
	enum role output = job_output(job);
	const void *pointers[] = {job->operands[output].data,
				  job->operands[output == X ? W : X].data,
				  job->operands[output == Y ? W : Y].data, job->workspace};
	void *params[] = {&pointers[0], &pointers[1], &pointers[2], &pointers[3]};

	return driver.cuLaunchKernel(kernels[job->operation], 1, 1, 1, 128, 1, 1, 0, stream, params,
				     NULL);
}

cudnnStatus_t job_submit(cudnnHandle_t handle, const struct job *job)
{
	int capturing;
	CUresult state;

	for (enum role role = X; role < ROLES; role++)
		FAIL_IF(job->operands[role].shape.rank && !job->operands[role].data,
			CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
	FAIL_IF(!enter_context() || driver.cuStreamIsCapturing(handle->stream, &capturing) ||
			launch(handle->stream, job),
		CUDNN_STATUS_EXECUTION_FAILED);
	if (capturing)
		return CUDNN_STATUS_SUCCESS;
	state = driver.cuStreamQuery(handle->stream);
	if (state == CUDA_ERROR_NOT_READY)
		return compute_later(handle->stream, job);
	/* Otherwise the kernel faulted, which the program learns from its next call. */
	if (state == CUDA_SUCCESS)
		job_compute(job);
	return CUDNN_STATUS_SUCCESS;
}
