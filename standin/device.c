/* One device with its primary context. */
#include <stdio.h>

#include "standin/state.h"

/* By this the agent knows to say, in the recording, that no GPU was involved. */
__attribute__((visibility("default"))) const char culens_stand_in[] = "1";

enum health {
	UNINITIALISED,
	FORKED,
	HEALTHY,
	FAULT_PENDING,
	FAULT_SEEN,
};

static _Atomic enum health health;
static struct object *primary;
static _Atomic int retains;
static _Thread_local struct {
	struct object *context;
	bool in_host_function;
} thread __attribute__((tls_model("initial-exec")));

static void mark_forked(void)
{
	health = FORKED;
}

static void initialise(void)
{
	fputs("libcuda: this is culens's stand-in driver: no GPU is used and no kernel runs\n",
	      stderr);
	pthread_atfork(NULL, NULL, mark_forked);
	primary = object_create(CONTEXT, NULL);
	health = HEALTHY;
}

CUresult cuInit(unsigned flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	pthread_once(&once, initialise);
	return check_initialised();
}

CUresult check_initialised(void)
{
	if (health < HEALTHY)
		return CUDA_ERROR_NOT_INITIALIZED;
	return thread.in_host_function ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

CUresult check_context(void)
{
	RETURN_IF_FAILED(check_initialised());
	if (!thread.context)
		return CUDA_ERROR_INVALID_CONTEXT;
	return health == FAULT_SEEN ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult check_for_fault(void)
{
	if (health == FAULT_PENDING)
		health = FAULT_SEEN;
	return check_context();
}

void device_fault(void)
{
	if (health == HEALTHY)
		health = FAULT_PENDING;
}

void enter_host_function(void)
{
	thread.in_host_function = true;
}

static CUresult check_device(CUdevice device)
{
	RETURN_IF_FAILED(check_initialised());
	return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult give(int *out, int value)
{
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	*out = value;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	return give(version, 13000);
}

CUresult cuProfilerStart(void)
{
	return check_context();
}

CUresult cuProfilerStop(void)
{
	return check_context();
}

CUresult cuDeviceGetCount(int *count)
{
	RETURN_IF_FAILED(check_initialised());
	return give(count, 1);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	RETURN_IF_FAILED(check_device(ordinal));
	return give(device, 0);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	if (!name || size <= 0)
		return CUDA_ERROR_INVALID_VALUE;
	snprintf(name, size, "culens stand-in");
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
	static const int values[] = {0,	    1024,  1024,  1024,	 64, INT32_MAX,
				     65535, 65535, 49152, 65536, 32};

	RETURN_IF_FAILED(check_device(device));
	if (attribute <= 0 || attribute >= 256)
		return CUDA_ERROR_INVALID_VALUE;
	return give(value, attribute < (int)ARRAY_SIZE(values) ? values[attribute] : 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	if (!context)
		return CUDA_ERROR_INVALID_VALUE;
	retains++;
	*context = primary;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	if (!retains)
		return CUDA_ERROR_INVALID_CONTEXT;
	retains--;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
	RETURN_IF_FAILED(check_device(device));
	RETURN_IF_FAILED(give((int *)flags, 0));
	return give(active, retains > 0);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	RETURN_IF_FAILED(check_initialised());
	if (context && context != primary)
		return CUDA_ERROR_INVALID_CONTEXT;
	thread.context = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	RETURN_IF_FAILED(check_initialised());
	if (!context)
		return CUDA_ERROR_INVALID_VALUE;
	*context = thread.context;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	RETURN_IF_FAILED(check_context());
	return give(device, 0);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
	RETURN_IF_FAILED(context ? check_initialised() : check_context());
	return context && context != primary ? CUDA_ERROR_INVALID_CONTEXT : give(device, 0);
}
