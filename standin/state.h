/*
 * A stand-in for libcuda.so.1, for tests and for machines without a GPU. It keeps allocations,
 * streams, modules, graphs and errors as the driver does. It runs no kernel; but a kernel that
 * stores to global memory faults unless its first 64-bit parameter is in a live allocation.
 */
#ifndef CULENS_STANDIN_STATE_H
#define CULENS_STANDIN_STATE_H

#include <pthread.h>
#include <stdbool.h>

#include "base/macros.h"
#include "standin/driver_api.h"

enum kind {
	FREE,
	CONTEXT,
	STREAM,
	EVENT,
	MODULE,
	LIBRARY,
	FUNCTION,
	KERNEL,
	GRAPH,
	NODE,
	GRAPH_EXEC,
	LOG_CALLBACK,
};

struct param {
	size_t offset, size;
};

struct object {
	_Atomic enum kind kind;
	struct object *owner; /* Goes when that does. */
	void *memory[2];      /* Freed with it. */
	union {
		struct {
			_Atomic uint64_t queued, done; /* Host functions. */
			struct object *capture;
			bool capture_broken;
		} stream;
		struct {
			struct object *stream;
			uint64_t position;
		} event;
		struct {
			const char *name;
			const struct param *params;
			size_t param_count;
			bool stores;
		} code;
		struct {
			CUdeviceptr target; /* Of its stores, if it has any. */
			bool stores;
		} node;
		struct {
			CUlogsCallback callback;
			void *data;
		} log;
	};
};

#define RETURN_IF_FAILED(call)                                                                     \
	do {                                                                                       \
		CUresult failure = (call);                                                         \
		if (failure)                                                                       \
			return failure;                                                            \
	} while (0)

/* Like the driver, this reuses addresses at once. NULL when there are too many. */
struct object *object_create(enum kind kind, struct object *owner);
CUresult object_make(struct object **out, enum kind kind, struct object *owner);
bool object_is(const struct object *object, enum kind kind);
CUresult object_destroy(struct object *object, enum kind kind);

/* The next object of that kind after `after`, which may be NULL. With an owner, only its own. */
struct object *object_next(struct object *after, enum kind kind, const struct object *owner);

/* Writes a line to the driver's log, and returns the result. */
CUresult refuse(CUresult result, const char *pattern, ...) PRINTF_LIKE(2);

CUresult check_initialised(void);
CUresult check_context(void);

/* Also reports a kernel's fault. From then on check_context does too. */
CUresult check_for_fault(void);
void device_fault(void);
void enter_host_function(void);

bool memory_is_live(CUdeviceptr address, size_t size);

/* Maps the default streams to an object. NULL if it is no stream. */
struct object *stream_resolve(CUstream stream);

/* For calls that a capture in global mode forbids. Breaks the capture. */
CUresult check_no_capture(void);

/* Runs a kernel node now, or adds it to the stream's capture. */
CUresult stream_submit(CUstream stream, const struct object *node);

#endif
