/*
 * Where the device has room to spare, the search gets a scratch output, and the program's is never
 * touched. Else that is copied to the host and back, in the order of the handle's stream.
 */
#include "agent/guard.h"

#include <errno.h>

#include "agent/call.h"
#include "agent/open_call.h"
#include "agent/pages.h"

/* The three searches have these in the same places. */
#define OUTPUT_DESCRIPTOR CPU_STACK_INDEX(6)
#define OUTPUT CPU_STACK_INDEX(7)

/* For the kernels that the search loads, and for what other threads allocate meanwhile. */
#define ROOM_TO_SPARE (512 * MIB)
/* Which algorithms can run depends on how the output is aligned. */
#define ALIGNMENT 256

/* From cuda.h. */
#define CAPTURE_MODE_RELAXED 2
#define POINTER_DEVICE_ORDINAL 9

struct guard {
	uint64_t output, stream;
	size_t size;
	int capture_mode, device;
	bool has_pushed;
	uint64_t scratch;
	void *saved;
};

static bool ask_cudnn(struct guard *guard, enum api_row search, const void *cudnn,
		      const struct cpu_arguments *arguments)
{
	enum api_row get_size = search == API_cudnnFindConvolutionBackwardFilterAlgorithmEx
					? API_cudnnGetFilterSizeInBytes
					: API_cudnnGetTensorSizeInBytes;

	return guard->output && arguments->integer[0] && arguments->stack[OUTPUT_DESCRIPTOR] &&
	       !call_own_beside(cudnn, get_size, arguments->stack[OUTPUT_DESCRIPTOR],
				(uintptr_t)&guard->size, 0) &&
	       !call_own_beside(cudnn, API_cudnnGetStream, arguments->integer[0],
				(uintptr_t)&guard->stream, 0) &&
	       guard->size;
}

/* On a new thread, the runtime would make the primary context current inside the search. */
static void enter_context(struct guard *guard)
{
	void *context = NULL;

	if (call_own(API_cuCtxGetCurrent, (uintptr_t)&context, 0, 0, 0) || context ||
	    call_own(API_cuPointerGetAttribute, (uintptr_t)&guard->device, POINTER_DEVICE_ORDINAL,
		     guard->output, 0) ||
	    call_own(API_cuDevicePrimaryCtxRetain, (uintptr_t)&context, guard->device, 0, 0))
		return;
	call_own(API_cuCtxPushCurrent_v2, (uintptr_t)context, 0, 0, 0);
	guard->has_pushed = true;
}

static void leave_context(const struct guard *guard)
{
	void *context;

	if (!guard->has_pushed)
		return;
	call_own(API_cuCtxPopCurrent_v2, (uintptr_t)&context, 0, 0, 0);
	call_own(API_cuDevicePrimaryCtxRelease_v2, guard->device, 0, 0, 0);
}

/* So that no call of ours can break a capture on another stream. A second exchange undoes it. */
static void exchange_capture_mode(struct guard *guard)
{
	call_own(API_cuThreadExchangeStreamCaptureMode, (uintptr_t)&guard->capture_mode, 0, 0, 0);
}

static bool take_scratch(struct guard *guard)
{
	size_t available = 0, total = 0, size = guard->size + ALIGNMENT;

	if (call_own(API_cuMemGetInfo_v2, (uintptr_t)&available, (uintptr_t)&total, 0, 0) ||
	    available < size + MOST(size, (size_t)ROOM_TO_SPARE) ||
	    call_own(API_cuMemAlloc_v2, (uintptr_t)&guard->scratch, size, 0, 0))
		guard->scratch = 0;
	return guard->scratch;
}

static bool copy(const struct guard *guard, enum api_row function, uint64_t to, uint64_t from)
{
	return !call_own(function, to, from, guard->size, guard->stream) &&
	       !call_own(API_cuStreamSynchronize, guard->stream, 0, 0, 0);
}

static bool save_to_host(struct guard *guard)
{
	guard->saved = pages_take(guard->size);
	return guard->saved &&
	       copy(guard, API_cuMemcpyDtoHAsync_v2, (uintptr_t)guard->saved, guard->output);
}

static bool prepare(struct guard *guard)
{
	int capturing = 0;

	enter_context(guard);
	return !call_own(API_cuStreamIsCapturing, guard->stream, (uintptr_t)&capturing, 0, 0) &&
	       !capturing && (take_scratch(guard) || save_to_host(guard));
}

/* Returns whether the output is as it was. */
static bool finish(const struct guard *guard, bool prepared)
{
	if (guard->scratch) {
		call_own(API_cuStreamSynchronize, guard->stream, 0, 0, 0);
		call_own(API_cuMemFree_v2, guard->scratch, 0, 0, 0);
	} else if (prepared) {
		prepared = copy(guard, API_cuMemcpyHtoDAsync_v2, guard->output,
				(uintptr_t)guard->saved);
	}
	if (guard->saved)
		pages_return(guard->saved, guard->size);
	leave_context(guard);
	return prepared;
}

int guard_search(enum api_row search, void *real, const struct cpu_arguments *arguments)
{
	uint32_t stack_words = api_builtin.functions[search].stack_words;
	struct guard guard = {arguments->stack[OUTPUT], .capture_mode = CAPTURE_MODE_RELAXED};
	struct cpu_arguments changed = *arguments;
	uint64_t stack[CPU_MAX_STACK_WORDS];
	int error = errno, result;
	bool guarded = false;

	if (ask_cudnn(&guard, search, real, arguments)) {
		exchange_capture_mode(&guard);
		guarded = prepare(&guard);
		exchange_capture_mode(&guard);
	}
	changed.stack = memcpy(stack, arguments->stack, stack_words * sizeof(*stack));
	if (guard.scratch)
		stack[OUTPUT] = guard.scratch + guard.output % ALIGNMENT;
	errno = error;
	result = cpu_call(real, &changed, stack_words);
	error = errno;

	exchange_capture_mode(&guard);
	guarded = finish(&guard, guarded);
	exchange_capture_mode(&guard);
	if (guarded && open_call_current())
		open_call_add_flags(open_call_current(), RECORD_GUARDED);
	else if (!guarded && !result)
		image_note(NOTE_LIMIT,
			   "--guard could not keep one or more searches from an output");
	errno = error;
	return result;
}
