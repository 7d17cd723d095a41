/*
 * The wait is inside the program's call. So whatever keeps the program's own threads from starting
 * a capture during the launch keeps them from starting one during the wait.
 */
#include "agent/sync.h"

#include <errno.h>

#include "agent/call.h"
#include "agent/kernels.h"
#include "agent/open_call.h"
#include "agent/relaxed.h"

/* From cuda.h. */
#define STREAM_PER_THREAD 2
#define ERROR_DEINITIALIZED 4
#define ERROR_INVALID_CONTEXT 201
#define ERROR_INVALID_HANDLE 400
#define ERROR_CAPTURE_FIRST 900
#define ERROR_CAPTURE_LAST 908

#define NOT_AWAITED (-1)

static const enum api_row launches[] = {
	API_cuGraphLaunch,
	API_cuGraphLaunch_ptsz,
	API_cuLaunch,
	API_cuLaunchCooperativeKernel,
	API_cuLaunchCooperativeKernelMultiDevice,
	API_cuLaunchCooperativeKernel_ptsz,
	API_cuLaunchGrid,
	API_cuLaunchGridAsync,
	API_cuLaunchKernel,
	API_cuLaunchKernelEx,
	API_cuLaunchKernelEx_ptsz,
	API_cuLaunchKernel_ptsz,
};

bool sync_applies_to(enum api_row function)
{
	for (size_t i = 0; image_settings.sync && i < ARRAY_SIZE(launches); i++)
		if (launches[i] == function)
			return true;
	return false;
}

/* Whether the wait itself was refused, which says nothing of the work. */
static bool is_refusal(int result)
{
	return result < 0 || result == ERROR_DEINITIALIZED || result == ERROR_INVALID_CONTEXT ||
	       result == ERROR_INVALID_HANDLE ||
	       (result >= ERROR_CAPTURE_FIRST && result <= ERROR_CAPTURE_LAST);
}

/*
 * To wait for a stream that is capturing would invalidate the capture, in any mode. So would a wait
 * for the legacy stream while a blocking one captures, and there the question is refused. It may
 * also be the first call to meet the fault.
 */
static int await_stream(uint64_t stream)
{
	int capturing = 0;
	int result = call_own(API_cuStreamIsCapturing, stream, (uintptr_t)&capturing, 0, 0);

	if (!result)
		result = capturing ? NOT_AWAITED
				   : call_own(API_cuStreamSynchronize, stream, 0, 0, 0);
	return is_refusal(result) ? NOT_AWAITED : result;
}

/* Among parameters or fields. The oldest launches have none, and use the default stream. */
static uint64_t stream_among(uint32_t first, uint32_t count, const uint8_t *bytes)
{
	for (uint32_t row = first; row < first + count; row++) {
		const struct api_member *member = &api_builtin.members[row];
		const struct api_type *type = &api_builtin.types[member->type];

		if (type->kind == API_HANDLE &&
		    !strcmp(api_text(&api_builtin, type->name), "stream"))
			return api_load(bytes + member->offset, 8);
	}
	return 0;
}

/* A launch is described by its arguments, or else by the structs that the first points to. */
static int await_streams(const struct api_function *function, const uint64_t *words)
{
	const struct api_member *param = &api_builtin.members[function->first_param];
	const struct api_type *type = &api_builtin.types[param->type];
	const struct api_type *target = &api_builtin.types[type->target];
	uint32_t count = param->length ? (uint32_t)words[param->length - 1] : 1;
	int result = 0;

	for (uint32_t i = 0; !result && i < count; i++) {
		uint64_t stream =
			type->kind == API_POINTER
				? stream_among(target->first, target->count,
					       (const uint8_t *)words[0] + (size_t)i * target->size)
				: stream_among(function->first_param, function->param_count,
					       (const uint8_t *)words);

		if (!stream && function->flags & API_PER_THREAD)
			stream = STREAM_PER_THREAD;
		result = await_stream(stream);
	}
	return result;
}

/*
 * A collective ends only once its peers have started, and this thread may be about to launch
 * those. NCCL also launches from threads of its own, and may be linked in: then the name tells.
 */
static bool is_collective(const struct ring_call *launch, uint64_t kernel)
{
	const char *name;

	for (const struct ring_call *outer = self.writer.ring->calls; outer < launch; outer++)
		if (api_builtin.functions[relaxed_load(&outer->function)].library == LIBRARY_NCCL)
			return true;
	name = kernel ? kernels_ask_name(kernel) : NULL;
	return name && (strstr(name, "ncclDevKernel") || strstr(name, "ncclKernel") ||
			strstr(name, "ncclSym"));
}

static int await(struct ring_call *launch, const struct binding *binding)
{
	static _Atomic uint32_t noted_in;
	const uint64_t *words = open_call_words(launch);
	uint64_t kernel = binding->launched_word ? words[binding->launched_word - 1] : 0;
	int mode, result;

	/* After a fault, the driver no longer tells the layout of the parameters. */
	if (kernel && !kernels_find(kernel))
		kernels_define(kernel, relaxed_load(&launch->token));
	if (is_collective(launch, kernel)) {
		if (image_is_new_to(&noted_in))
			image_note(NOTE_LIMIT,
				   "--sync does not wait for NCCL's kernels, which could deadlock");
		return NOT_AWAITED;
	}
	/* Else the wait would break a capture of another stream, on this thread or another. */
	mode = relaxed_begin();
	result = await_streams(&api_builtin.functions[binding->function], words);
	relaxed_end(mode);
	return result;
}

int sync_await(struct ring_call *launch, const struct binding *binding)
{
	int error = errno;
	int result = thread_is_current() ? await(launch, binding) : NOT_AWAITED;

	errno = error;
	if (result == NOT_AWAITED)
		return 0;
	open_call_add_flags(launch, RECORD_AWAITED);
	return result;
}
