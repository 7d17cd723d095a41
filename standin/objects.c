/* Handles, and the driver's log. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/state.h"

#define MAX_OBJECTS 65536

static struct object objects[MAX_OBJECTS];
static _Atomic size_t used;
static size_t lowest_free;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct object *object_create(enum kind kind, struct object *owner)
{
	struct object *object = NULL;

	pthread_mutex_lock(&lock);
	while (lowest_free < MAX_OBJECTS && objects[lowest_free].kind != FREE)
		lowest_free++;
	if (lowest_free < MAX_OBJECTS) {
		object = memset(&objects[lowest_free], 0, sizeof(*object));
		object->owner = owner;
		object->kind = kind;
		used = MOST(used, lowest_free + 1);
	}
	pthread_mutex_unlock(&lock);
	return object;
}

CUresult object_make(struct object **out, enum kind kind, struct object *owner)
{
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	*out = object_create(kind, owner);
	return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult object_make_sized(struct object **out, enum kind kind, struct object *owner,
			   CUdevice device, size_t size)
{
	CUresult result;

	if (device_charge(device, size))
		return refuse(CUDA_ERROR_OUT_OF_MEMORY, "No room for %zu bytes", size);
	result = object_make(out, kind, owner);
	if (result) {
		device_refund(device, size);
		return result;
	}
	(*out)->device = device;
	(*out)->charged = size;
	return CUDA_SUCCESS;
}

bool object_is(const struct object *object, enum kind kind)
{
	uintptr_t offset = (uintptr_t)object - (uintptr_t)objects;

	return offset < sizeof(objects) && offset % sizeof(*object) == 0 && object->kind == kind;
}

static void discard(struct object *object)
{
	free(object->memory[0]);
	free(object->memory[1]);
	device_refund(object->device, object->charged);
	object->kind = FREE;
	lowest_free = LEAST(lowest_free, (size_t)(object - objects));
}

CUresult object_destroy(struct object *object, enum kind kind)
{
	bool has_parts = kind == MODULE || kind == LIBRARY || kind == GRAPH || kind == GRAPH_EXEC;

	if (!object_is(object, kind))
		return CUDA_ERROR_INVALID_HANDLE;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; has_parts && i < used; i++)
		if (objects[i].kind != FREE && objects[i].owner == object)
			discard(&objects[i]);
	discard(object);
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

struct object *object_next(struct object *after, enum kind kind, const struct object *owner)
{
	for (struct object *object = after ? after + 1 : objects; object < objects + used; object++)
		if (object->kind == kind && (!owner || object->owner == owner))
			return object;
	return NULL;
}

struct object *range_overlapping(enum kind kind, CUdeviceptr start, size_t size)
{
	for (struct object *at = NULL; (at = object_next(at, kind, NULL));)
		if (at->range.start < start + size && start < at->range.start + at->range.size)
			return at;
	return NULL;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle)
{
	struct object *object;

	if (!callback)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(object_make(&object, LOG_CALLBACK, NULL));
	object->log.data = data;
	object->log.callback = callback;
	if (handle)
		*handle = object;
	return CUDA_SUCCESS;
}

CUresult refuse(CUresult result, const char *pattern, ...)
{
	char line[256];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(line, sizeof(line), pattern, arguments);
	va_end(arguments);
	for (struct object *at = NULL; (at = object_next(at, LOG_CALLBACK, NULL));)
		if (at->log.callback)
			at->log.callback(at->log.data, 0, line, strlen(line));
	return result;
}
