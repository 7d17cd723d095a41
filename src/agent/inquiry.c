#include "agent/inquiry.h"

#include <errno.h>

#include "agent/code.h"
#include "agent/evidence.h"
#include "agent/kernels.h"
#include "agent/open_call.h"
#include "agent/peek.h"
#include "agent/relaxed.h"
#include "agent/sample.h"

/* From cuda.h. */
#define INVALID_VALUE 1
#define OUT_OF_MEMORY 2
#define NO_BINARY_FOR_GPU 209
#define LAUNCH_OUT_OF_RESOURCES 701
#define COOPERATIVE_LAUNCH_TOO_LARGE 720
#define INVALID_CLUSTER_SIZE 912

/* A CUlaunchConfig. Wherever a launch is described, its first seven come in this order. */
struct config {
	uint32_t dimensions[7];
	void *stream, *attributes;
	uint32_t attribute_count;
};

enum {
	BLOCK_X = 3,
	BLOCK_Y,
	BLOCK_Z,
	SHARED_BYTES
};

/* What the call was about. */
struct subject {
	uint64_t handle, when;
	struct config config;
};

static void find_subject(struct subject *subject, const struct api_member *member, uint32_t count,
			 const uint8_t *bytes)
{
	for (; count--; member++) {
		const struct api_type *type = &api_builtin.types[member->type];
		const struct api_type *target = &api_builtin.types[type->target];
		const uint8_t *at = bytes + member->offset;

		if (type->kind == API_KERNEL && !subject->handle)
			subject->handle = api_load(at, 8);
		for (size_t i = 0; member->role == API_ROLE_GRID && i <= LEAST(SHARED_BYTES, count);
		     i++)
			subject->config.dimensions[i] = api_load(bytes + member[i].offset, 4);
		if (type->kind == API_POINTER && target->kind == API_STRUCT &&
		    member->direction == API_IN && !member->length &&
		    peek_is_readable((const void *)api_load(at, 8), target->size))
			find_subject(subject, &api_builtin.members[target->first], target->count,
				     (const uint8_t *)api_load(at, 8));
	}
}

static void ask_number(enum fact_key key, enum api_row function, uint64_t a, uint64_t b, uint64_t c)
{
	int value = 0;

	if (!call_own(function, (uintptr_t)&value, a, b, c) && value >= 0)
		evidence_add_fact(key, value);
}

static void ask_device(void)
{
	static const enum fact_key wanted[] = {
		FACT_MOST_THREADS, FACT_MOST_BLOCK_X, FACT_MOST_BLOCK_Y,  FACT_MOST_BLOCK_Z,
		FACT_MOST_GRID_X,  FACT_MOST_GRID_Y,  FACT_MOST_GRID_Z,	  FACT_MOST_REGISTERS,
		FACT_PROCESSORS,   FACT_MAJOR,	      FACT_MOST_OPTED_IN, FACT_MINOR,
	};
	int device = 0;

	if (call_own(API_cuCtxGetDevice, (uintptr_t)&device, 0, 0, 0))
		return;
	evidence_add_fact(FACT_DEVICE, device);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		ask_number(wanted[i], API_cuDeviceGetAttribute, wanted[i] - FACT_OF_DEVICE, device,
			   0);
}

/* The driver would crash on a wild handle. One that it has given a name for is none. */
static bool is_sound(const struct subject *subject)
{
	return subject->handle &&
	       (kernels_find(subject->handle) || kernels_define(subject->handle, subject->when));
}

static bool is_of_library(uint64_t handle)
{
	const char *name;

	return !call_own(API_cuKernelGetName, (uintptr_t)&name, handle, 0, 0);
}

static void ask_kernel(const struct subject *subject, int result)
{
	static const enum fact_key wanted[] = {
		FACT_KERNEL_THREADS, FACT_STATIC_SHARED, FACT_REGISTERS, FACT_DYNAMIC_SHARED,
		FACT_CLUSTER_X,	     FACT_CLUSTER_Y,	 FACT_CLUSTER_Z, FACT_LARGE_CLUSTERS,
	};
	const uint32_t *size = subject->config.dimensions;
	uint64_t function = subject->handle;

	/* What is set for the function in this context overrides what is set for its kernel. */
	if (is_of_library(function) &&
	    call_own(API_cuKernelGetFunction, (uintptr_t)&function, subject->handle, 0, 0))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		ask_number(wanted[i], API_cuFuncGetAttribute, wanted[i] - FACT_OF_KERNEL, function,
			   0);
	if (result == COOPERATIVE_LAUNCH_TOO_LARGE)
		ask_number(FACT_RESIDENT_BLOCKS, API_cuOccupancyMaxActiveBlocksPerMultiprocessor,
			   function, size[BLOCK_X] * size[BLOCK_Y] * size[BLOCK_Z],
			   size[SHARED_BYTES]);
	if (result == INVALID_CLUSTER_SIZE)
		ask_number(FACT_MOST_CLUSTER, API_cuOccupancyMaxPotentialClusterSize, function,
			   (uintptr_t)&subject->config, 0);
}

static void ask_about_launch(const struct subject *subject, int result)
{
	ask_device();
	if (is_sound(subject))
		ask_kernel(subject, result);
}

/* A call that was handed the code, or its library, has told of its targets already. */
static void ask_about_code(const struct subject *subject, int result)
{
	uint64_t library;

	(void)result;
	ask_device();
	if (is_sound(subject) && is_of_library(subject->handle) &&
	    !call_own(API_cuKernelGetLibrary, (uintptr_t)&library, subject->handle, 0, 0))
		code_tell_targets(library);
}

static void ask_about_memory(const struct subject *subject, int result)
{
	struct record_sample sample;
	int device;

	(void)subject, (void)result;
	if (!sample_ask(&device, &sample))
		return;
	evidence_add_fact(FACT_DEVICE, device);
	evidence_add_fact(FACT_USED, sample.used);
	evidence_add_fact(FACT_AVAILABLE, sample.available);
	evidence_add_fact(FACT_POOL, sample.part);
}

static const struct question {
	int result;
	bool needs_kernel;
	void (*ask)(const struct subject *subject, int result);
} questions[] = {
	{INVALID_VALUE, true, ask_about_launch},
	{LAUNCH_OUT_OF_RESOURCES, true, ask_about_launch},
	{COOPERATIVE_LAUNCH_TOO_LARGE, true, ask_about_launch},
	{INVALID_CLUSTER_SIZE, true, ask_about_launch},
	{NO_BINARY_FOR_GPU, false, ask_about_code},
	{OUT_OF_MEMORY, false, ask_about_memory},
};

static void ask(const struct question *question, struct ring_call *call)
{
	const struct api_function *function = &api_builtin.functions[relaxed_load(&call->function)];
	struct subject subject = {.when = relaxed_load(&call->token)};
	int mode;

	find_subject(&subject, &api_builtin.members[function->first_param], function->param_count,
		     (const uint8_t *)open_call_words(call));
	/* To ask for one parameter too many is how programs count them. */
	if (question->needs_kernel && (!subject.handle || function->flags & API_QUERY))
		return;
	/* A shortcut has already begun on the record. */
	thread_end_record(call + 1);
	mode = relaxed_begin();
	question->ask(&subject, question->result);
	relaxed_end(mode);
}

void inquiry_hold(struct ring_call *call, int result)
{
	int error = errno;

	if (api_builtin.functions[relaxed_load(&call->function)].library != LIBRARY_DRIVER ||
	    relaxed_load(&call->flags) & RECORD_INJECTED)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		if (questions[i].result == result)
			ask(&questions[i], call);
	errno = error;
}
