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

#define MAX_DEVICES 2

enum kind {
	FREE,
	CONTEXT,
	STREAM,
	EVENT,
	MODULE,
	LIBRARY,
	LINK,
	FUNCTION,
	KERNEL,
	GRAPH,
	NODE,
	GRAPH_EXEC,
	LOG_CALLBACK,
	POOL,
	PHYSICAL_MEMORY,
	MAPPING,
	REGISTRATION,
	IMPORT,
	ARRAY,
	MIPMAPPED_ARRAY,
	TEXTURE,
	SURFACE,
};

enum node_type {
	KERNEL_NODE,
	ALLOCATION_NODE,
	FREE_NODE,
};

struct param {
	size_t offset, size;
};

/* Of a graph, while streams are captured into it. */
struct capturing {
	struct object *origin;
	pthread_t thread;
	int mode;
	uint64_t work;
	bool is_invalid;
};

struct object {
	_Atomic enum kind kind;
	CUdevice device;
	struct object *owner; /* Goes when that does. */
	void *memory[2];      /* Freed with it. */
	size_t charged;	      /* Bytes of `device` that it gives back when it goes. */
	union {
		struct {
			_Atomic bool
				active; /* A primary context keeps its handle while it is not. */
			int retains;
		} context;
		struct {
			_Atomic uint64_t queued, done; /* Host functions. */
			struct object *capture;
			uint64_t follows; /* Of its capture's work. */
			bool has_new_work, is_blocking;
		} stream;
		struct {
			struct object *stream, *capture;
			uint64_t position, follows;
		} event;
		struct capturing graph;
		struct {
			CUresult refusal; /* Why its code cannot be used, or 0. */
		} library;
		struct {
			const char *name;
			const struct param *params;
			size_t param_count;
			bool stores;
			struct traits {
				unsigned registers, bound, static_shared, dynamic_shared, cluster;
				bool large_clusters;
			} traits;
		} code;
		struct {
			CUdeviceptr target; /* What it stores to, allocates or frees. */
			enum node_type type;
			const char *name; /* Of a kernel, while its module is loaded. */
			unsigned blocks, threads;
			bool stores;
		} node;
		struct {
			bool auto_free;
		} executable;
		struct {
			uint64_t used, used_high, reserved_high; /* Reserved is `charged`. */
			bool destroyed;
		} pool;
		struct {
			size_t handles, mappings;
		} physical;
		struct {
			CUdeviceptr start;
			size_t size;
			struct object *physical; /* Of a mapping. */
			bool accessible;
		} range;
		struct {
			CUdeviceptr start;
			uint64_t exporter, serial;
			size_t opens;
		} import;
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

static inline CUresult unlock_with(pthread_mutex_t *lock, CUresult result)
{
	pthread_mutex_unlock(lock);
	return result;
}

/* Lets `call` return early without minding the lock. */
#define WITH_LOCK(lock, call) (pthread_mutex_lock(lock), unlock_with(lock, call))

/* Like the driver, this reuses addresses at once. NULL when there are too many. */
struct object *object_create(enum kind kind, struct object *owner);
CUresult object_make(struct object **out, enum kind kind, struct object *owner);

/* The same, for an object that takes up `size` bytes of a device. */
CUresult object_make_sized(struct object **out, enum kind kind, struct object *owner,
			   CUdevice device, size_t size);
bool object_is(const struct object *object, enum kind kind);
CUresult object_destroy(struct object *object, enum kind kind);

/* The next object of that kind after `after`, which may be NULL. With an owner, only its own. */
struct object *object_next(struct object *after, enum kind kind, const struct object *owner);

/* The first MAPPING or REGISTRATION that has a byte in that range, or NULL. */
struct object *range_overlapping(enum kind kind, CUdeviceptr start, size_t size);

/* Writes a line to the driver's log, and returns the result. */
CUresult refuse(CUresult result, const char *pattern, ...) PRINTF_LIKE(2);

CUresult check_initialised(void);
CUresult check_device(CUdevice device);
CUresult check_location(const CUmemLocation *location);
CUresult check_context(void);
CUresult check_code(const struct object *code, enum kind kind, const void *out);
CUresult give_int(int *out, int value);

/* Whether the device and the kernel allow a launch of that shape. */
CUresult check_limits(const struct traits *traits, const CUlaunchConfig *config);

/* Not NULL once check_context has passed. */
struct object *context_current(void);

/* Both count bytes towards what cuMemGetInfo reports. */
CUresult device_charge(CUdevice device, size_t size);
void device_refund(CUdevice device, size_t size);

/* Also reports a kernel's fault. From then on check_context does too. */
CUresult check_for_fault(void);
bool device_fault_is_seen(void);
void device_fault(void);
void enter_host_function(void);

/* Maps the default streams to an object. NULL if it is no stream. */
struct object *stream_resolve(CUstream stream);

/* Also checks the context, and resolves the stream in place. */
CUresult check_stream(CUstream *stream);

/* Both take a resolved stream. The function runs on a thread of its own, in its turn. */
CUresult stream_queue(struct object *stream, void (*function)(void *), void *data);
void stream_wait(const struct object *stream);

/* Each breaks the captures that forbid the call. The first goes by their modes and the thread's. */
CUresult check_no_capture(void);
CUresult check_context_is_not_captured(void);
CUresult check_implicit_order(CUstream unresolved);
CUresult check_stream_can_be_awaited(struct object *stream);
CUresult check_event_can_be_awaited(struct object *event);

/* Returns the result of checking a launch. One that is refused breaks its stream's capture. */
CUresult capture_check_launch(CUstream stream, CUresult result);

/* What an event, a wait and a stream's end do to any capture. */
void capture_record(struct object *stream, struct object *event);
CUresult capture_wait(struct object *stream, const struct object *event, bool is_external);
void capture_abandon(struct object *stream);

/* These are for a stream that is being captured. */
CUresult capture_add_work(struct object *stream);
CUresult capture_allocation(struct object *stream, CUdeviceptr *out, size_t size, CUdevice device);
CUresult capture_free(struct object *stream, CUdeviceptr start);

/* Runs a kernel node now, or adds it to the stream's capture. */
CUresult stream_submit(CUstream stream, const struct object *node);

/* For the stand-in CUPTI, if it is there. A transfer without a stream is synchronous. */
void tool_see_kernel(const struct object *stream, const struct object *node, bool continues);
void tool_see_transfer(const struct object *stream, CUdeviceptr to, CUdeviceptr from, size_t size);
void tool_wait(void);

#endif
