/* Contexts, each thread's stack of them, and what goes when one does. */
#include "standin/memory.h"

#define CONTEXT_SIZE (256 * MIB)
#define MAX_DEPTH 16

/* As in the driver, libraries, graphs, pools and their memory, and virtual memory outlive it. */
static const enum kind owned_kinds[] = {
	STREAM, EVENT, MODULE, REGISTRATION, IMPORT, ARRAY, MIPMAPPED_ARRAY, TEXTURE, SURFACE,
};

static struct object *primaries[MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct {
	struct object *current, *below[MAX_DEPTH];
	size_t depth;
} thread __attribute__((tls_model("initial-exec")));

struct object *context_current(void)
{
	return thread.current;
}

CUresult check_context(void)
{
	RETURN_IF_FAILED(check_initialised());
	if (!thread.current)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (thread.current->kind != CONTEXT || !thread.current->context.active)
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	return device_fault_is_seen() ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUresult check_handle(const struct object *context)
{
	RETURN_IF_FAILED(check_initialised());
	return object_is(context, CONTEXT) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult activate(struct object *context, CUdevice device)
{
	if (!context->context.active)
		RETURN_IF_FAILED(device_charge(device, CONTEXT_SIZE));
	context->device = device;
	context->context.active = true;
	return CUDA_SUCCESS;
}

static void deactivate(struct object *context)
{
	if (!context || !context->context.active)
		return;
	context->context.active = false;
	memory_release_all_of(context);
	for (size_t i = 0; i < ARRAY_SIZE(owned_kinds); i++)
		for (struct object *at = NULL; (at = object_next(at, owned_kinds[i], context));)
			object_destroy(at, owned_kinds[i]);
	device_refund(context->device, CONTEXT_SIZE);
}

static CUresult retain_primary(CUcontext *out, CUdevice device)
{
	if (!primaries[device])
		RETURN_IF_FAILED(object_make(&primaries[device], CONTEXT, NULL));
	RETURN_IF_FAILED(activate(primaries[device], device));
	*out = primaries[device];
	(*out)->context.retains++;
	return CUDA_SUCCESS;
}

static CUresult release_primary(struct object *primary)
{
	if (!primary || !primary->context.retains)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (!--primary->context.retains)
		deactivate(primary);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	return context ? WITH_LOCK(&lock, retain_primary(context, device))
		       : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	return WITH_LOCK(&lock, release_primary(primaries[device]));
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	pthread_mutex_lock(&lock);
	deactivate(primaries[device]);
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
	RETURN_IF_FAILED(check_device(device));
	RETURN_IF_FAILED(give_int((int *)flags, 0));
	return give_int(active, primaries[device] && primaries[device]->context.active);
}

CUresult cuCtxCreate_v4(CUcontext *context, void *params, unsigned flags, CUdevice device)
{
	struct object *made;
	CUresult result;

	RETURN_IF_FAILED(check_device(device));
	if (!context || flags > 0xff)
		return CUDA_ERROR_INVALID_VALUE;
	if (params || thread.depth == MAX_DEPTH)
		return CUDA_ERROR_NOT_SUPPORTED;
	RETURN_IF_FAILED(object_make(&made, CONTEXT, NULL));
	result = activate(made, device);
	if (result) {
		object_destroy(made, CONTEXT);
		return result;
	}
	*context = made;
	return cuCtxPushCurrent_v2(made);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
	RETURN_IF_FAILED(check_handle(context));
	if (context == primaries[context->device])
		return CUDA_ERROR_INVALID_CONTEXT;
	if (context == thread.current)
		cuCtxPopCurrent_v2(NULL);
	deactivate(context);
	return object_destroy(context, CONTEXT);
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
	RETURN_IF_FAILED(check_handle(context));
	if (thread.depth == MAX_DEPTH)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (thread.current)
		thread.below[thread.depth++] = thread.current;
	thread.current = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
	RETURN_IF_FAILED(check_initialised());
	if (!thread.current)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (context)
		*context = thread.current;
	thread.current = thread.depth ? thread.below[--thread.depth] : NULL;
	return CUDA_SUCCESS;
}

/* As in the driver, setting NULL pops. */
CUresult cuCtxSetCurrent(CUcontext context)
{
	if (!context)
		return thread.current ? cuCtxPopCurrent_v2(NULL) : check_initialised();
	RETURN_IF_FAILED(check_handle(context));
	thread.current = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	RETURN_IF_FAILED(check_initialised());
	if (!context)
		return CUDA_ERROR_INVALID_VALUE;
	*context = thread.current;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	RETURN_IF_FAILED(check_context());
	return give_int(device, thread.current->device);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
	if (!context)
		return cuCtxGetDevice(device);
	RETURN_IF_FAILED(check_handle(context));
	return give_int(device, context->device);
}
