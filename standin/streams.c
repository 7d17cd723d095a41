/* Streams and events. Only a host function takes time, so only that can make a call block. */
#include <stdlib.h>

#include "base/clock.h"
#include "standin/state.h"

#define LAST_SPECIAL_STREAM 2

static struct object default_stream;

struct host_call {
	struct object *stream;
	uint64_t position;
	void (*function)(void *);
	void *data;
};

struct object *stream_resolve(CUstream stream)
{
	if ((uintptr_t)stream <= LAST_SPECIAL_STREAM)
		return &default_stream;
	return object_is(stream, STREAM) ? stream : NULL;
}

CUresult check_stream(CUstream *stream)
{
	RETURN_IF_FAILED(check_context());
	*stream = stream_resolve(*stream);
	return *stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static bool has_reached(const struct object *stream, uint64_t position)
{
	return !stream || stream->stream.done >= position;
}

static void wait_for(const struct object *stream, uint64_t position)
{
	while (!has_reached(stream, position))
		clock_sleep(100 * MICROSECOND);
}

void stream_wait(const struct object *stream)
{
	wait_for(stream, stream->stream.queued);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
	RETURN_IF_FAILED(check_context());
	if (flags > CU_STREAM_NON_BLOCKING)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(object_make(stream, STREAM, context_current()));
	(*stream)->stream.is_blocking = !flags;
	return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
	RETURN_IF_FAILED(check_stream(&stream));
	stream_wait(stream);
	capture_abandon(stream);
	for (struct object *event = NULL; (event = object_next(event, EVENT, NULL));)
		if (event->event.stream == stream)
			event->event.stream = NULL;
	return object_destroy(stream, STREAM);
}

static CUresult check_awaited(CUstream *stream)
{
	RETURN_IF_FAILED(check_implicit_order(*stream));
	RETURN_IF_FAILED(check_stream(stream));
	return check_stream_can_be_awaited(*stream);
}

CUresult cuStreamQuery(CUstream stream)
{
	RETURN_IF_FAILED(check_awaited(&stream));
	return has_reached(stream, stream->stream.queued) ? check_for_fault()
							  : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
	RETURN_IF_FAILED(check_awaited(&stream));
	stream_wait(stream);
	tool_wait();
	return check_for_fault();
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
	return cuStreamSynchronize(stream);
}

CUresult cuCtxSynchronize(void)
{
	RETURN_IF_FAILED(check_context());
	RETURN_IF_FAILED(check_context_is_not_captured());
	for (struct object *stream = NULL; (stream = object_next(stream, STREAM, NULL));)
		stream_wait(stream);
	return cuStreamSynchronize(NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
	return context && !object_is(context, CONTEXT) ? CUDA_ERROR_INVALID_CONTEXT
						       : cuCtxSynchronize();
}

static void *run_host_call(void *context)
{
	struct host_call *call = context;

	enter_host_function();
	wait_for(call->stream, call->position);
	call->function(call->data);
	call->stream->stream.done++;
	free(call);
	return NULL;
}

CUresult stream_queue(struct object *stream, void (*function)(void *), void *data)
{
	struct host_call *call = malloc(sizeof(*call));
	pthread_t thread;

	if (!call)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*call = (struct host_call){stream, stream->stream.queued++, function, data};
	if (pthread_create(&thread, NULL, run_host_call, call))
		abort();
	pthread_detach(thread);
	return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *data)
{
	RETURN_IF_FAILED(check_stream(&stream));
	return function ? stream_queue(stream, function, data) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult check_event(CUevent event)
{
	RETURN_IF_FAILED(check_context());
	return object_is(event, EVENT) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
	RETURN_IF_FAILED(check_context());
	return flags > 7 ? CUDA_ERROR_INVALID_VALUE : object_make(event, EVENT, context_current());
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
	RETURN_IF_FAILED(check_event(event));
	RETURN_IF_FAILED(check_stream(&stream));
	event->event.stream = stream;
	event->event.position = stream->stream.queued;
	capture_record(stream, event);
	return CUDA_SUCCESS;
}

/* It only spreads a capture: host functions on two streams are not ordered by it. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
	RETURN_IF_FAILED(check_event(event));
	RETURN_IF_FAILED(check_stream(&stream));
	if (flags > 1)
		return CUDA_ERROR_INVALID_VALUE;
	return capture_wait(stream, event, flags == CU_EVENT_WAIT_EXTERNAL);
}

CUresult cuEventQuery(CUevent event)
{
	RETURN_IF_FAILED(check_event(event));
	RETURN_IF_FAILED(check_event_can_be_awaited(event));
	return has_reached(event->event.stream, event->event.position) ? check_for_fault()
								       : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
	RETURN_IF_FAILED(check_event(event));
	RETURN_IF_FAILED(check_event_can_be_awaited(event));
	wait_for(event->event.stream, event->event.position);
	tool_wait();
	return check_for_fault();
}

CUresult cuEventDestroy_v2(CUevent event)
{
	RETURN_IF_FAILED(check_event(event));
	return object_destroy(event, EVENT);
}
