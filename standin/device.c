/* The devices: one, or two if CULENS_STAND_IN_DEVICES is 2. They share their health. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/state.h"

#define DEVICE_SIZE (4096 * MIB)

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
static int device_count;
static _Atomic size_t used[MAX_DEVICES];
static _Thread_local bool in_host_function __attribute__((tls_model("initial-exec")));

static void mark_forked(void)
{
	health = FORKED;
}

static void initialise(void)
{
	const char *devices = getenv("CULENS_STAND_IN_DEVICES");

	fputs("libcuda: this is culens's stand-in driver: no GPU is used and no kernel runs\n",
	      stderr);
	pthread_atfork(NULL, NULL, mark_forked);
	device_count = devices && !strcmp(devices, "2") ? 2 : 1;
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
	return in_host_function ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

bool device_fault_is_seen(void)
{
	return health == FAULT_SEEN;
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
	in_host_function = true;
}

CUresult check_device(CUdevice device)
{
	RETURN_IF_FAILED(check_initialised());
	return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult check_location(const CUmemLocation *location)
{
	RETURN_IF_FAILED(check_device(location->id));
	return location->type == CU_MEM_LOCATION_TYPE_DEVICE ? CUDA_SUCCESS
							     : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult device_charge(CUdevice device, size_t size)
{
	size_t before = used[device];

	do {
		if (size > DEVICE_SIZE - before)
			return CUDA_ERROR_OUT_OF_MEMORY;
	} while (!atomic_compare_exchange_weak(&used[device], &before, before + size));
	return CUDA_SUCCESS;
}

void device_refund(CUdevice device, size_t size)
{
	used[device] -= size;
}

CUresult give_int(int *out, int value)
{
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	*out = value;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	return give_int(version, 13000);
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
	return give_int(count, device_count);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	RETURN_IF_FAILED(check_device(ordinal));
	return give_int(device, ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	if (!name || size <= 0)
		return CUDA_ERROR_INVALID_VALUE;
	snprintf(name, size, "culens stand-in");
	return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
	RETURN_IF_FAILED(check_context());
	if (available)
		*available = DEVICE_SIZE - used[context_current()->device];
	if (total)
		*total = DEVICE_SIZE;
	return CUDA_SUCCESS;
}
