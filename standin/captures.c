/* Stream capture: which streams and events are in one, and what invalidates it. */
#include "standin/state.h"

#define STREAM_LEGACY 1

static _Atomic int captures;
static _Thread_local int thread_mode;

static CUresult invalidate(struct object *graph, CUresult result, const char *why)
{
	graph->graph.is_invalid = true;
	return refuse(result, "%s", why);
}

/* Breaks each capture that has a stream which `objects`. Returns the result if there was one. */
static CUresult invalidate_each(bool (*objects)(const struct object *stream), CUresult result,
				const char *why)
{
	bool any = false;

	for (struct object *stream = NULL;
	     captures && (stream = object_next(stream, STREAM, NULL));)
		if (stream->stream.capture && objects(stream))
			any = stream->stream.capture->graph.is_invalid = true;
	return any ? refuse(result, "%s", why) : CUDA_SUCCESS;
}

static bool forbids_unsafe_calls(const struct object *stream)
{
	const struct object *graph = stream->stream.capture;

	if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (pthread_equal(graph->graph.thread, pthread_self()))
		return graph->graph.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return graph->graph.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool is_blocking(const struct object *stream)
{
	return stream->stream.is_blocking;
}

static bool is_in_this_context(const struct object *stream)
{
	return stream->owner == context_current();
}

CUresult check_no_capture(void)
{
	return invalidate_each(forbids_unsafe_calls, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
			       "That is not allowed during a capture");
}

CUresult check_context_is_not_captured(void)
{
	return invalidate_each(is_in_this_context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
			       "A stream of the context is being captured");
}

CUresult check_implicit_order(CUstream stream)
{
	if ((uintptr_t)stream > STREAM_LEGACY)
		return CUDA_SUCCESS;
	return invalidate_each(is_blocking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
			       "The legacy stream would wait for a stream that is being captured");
}

CUresult check_stream_can_be_awaited(struct object *stream)
{
	if (!stream->stream.capture)
		return check_no_capture();
	return invalidate(stream->stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
			  "The stream is being captured");
}

CUresult check_event_can_be_awaited(struct object *event)
{
	if (!event->event.capture)
		return check_no_capture();
	return invalidate(event->event.capture, CUDA_ERROR_CAPTURED_EVENT,
			  "The event was recorded in a capture");
}

CUresult capture_check_launch(CUstream stream, CUresult result)
{
	if (result && object_is(stream, STREAM) && stream->stream.capture)
		stream->stream.capture->graph.is_invalid = true;
	return result;
}

/* A bit stands for one stream's work between two events. Beyond 64 of those, all count as joined.
 */
CUresult capture_add_work(struct object *stream)
{
	struct object *graph = stream->stream.capture;

	if (graph->graph.is_invalid)
		return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	if (!stream->stream.has_new_work) {
		stream->stream.follows |= graph->graph.work + 1;
		graph->graph.work |= graph->graph.work + 1;
		stream->stream.has_new_work = true;
	}
	return CUDA_SUCCESS;
}

void capture_record(struct object *stream, struct object *event)
{
	event->event.capture = stream->stream.capture;
	event->event.follows = stream->stream.follows;
	stream->stream.has_new_work = false;
}

static void join(struct object *stream, struct object *graph)
{
	stream->stream.capture = graph;
	stream->stream.follows = stream->stream.has_new_work = 0;
}

CUresult capture_wait(struct object *stream, const struct object *event, bool is_external)
{
	struct object *ours = stream->stream.capture, *theirs = event->event.capture;

	if (!theirs && ours && event->event.stream && !is_external)
		return invalidate(ours, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
				  "The event was recorded outside the capture");
	if (!theirs)
		return CUDA_SUCCESS;
	if (!object_is(stream, STREAM))
		return invalidate(theirs, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
				  "The legacy stream cannot join a capture");
	if (ours && ours != theirs) {
		ours->graph.is_invalid = true;
		return invalidate(theirs, CUDA_ERROR_STREAM_CAPTURE_MERGE,
				  "The event is in another capture");
	}
	if (!ours)
		join(stream, theirs);
	stream->stream.follows |= event->event.follows;
	return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, int *status)
{
	RETURN_IF_FAILED(check_stream(&stream));
	if (!stream->stream.capture)
		return give_int(status, CU_STREAM_CAPTURE_STATUS_NONE);
	return give_int(status, stream->stream.capture->graph.is_invalid
					? CU_STREAM_CAPTURE_STATUS_INVALIDATED
					: CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode)
{
	int earlier = thread_mode;

	if (!mode)
		return CUDA_ERROR_INVALID_VALUE;
	thread_mode = *mode;
	*mode = earlier;
	return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode)
{
	struct object *graph;

	RETURN_IF_FAILED(check_context());
	if (!object_is(stream, STREAM))
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if ((unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream->stream.capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	RETURN_IF_FAILED(object_make(&graph, GRAPH, NULL));
	graph->graph = (struct capturing){stream, pthread_self(), mode, 0, false};
	join(stream, graph);
	captures++;
	return CUDA_SUCCESS;
}

static void finish(const struct object *graph)
{
	for (struct object *member = NULL; (member = object_next(member, STREAM, NULL));)
		if (member->stream.capture == graph)
			member->stream.capture = NULL;
	for (struct object *event = NULL; (event = object_next(event, EVENT, NULL));)
		if (event->event.capture == graph)
			event->event.capture = NULL;
	captures--;
}

void capture_abandon(struct object *stream)
{
	struct object *graph = stream->stream.capture;

	if (graph && graph->graph.origin == stream) {
		finish(graph);
		cuGraphDestroy(graph);
	}
}

static CUresult check_ending(const struct capturing *capture)
{
	if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
	    !pthread_equal(capture->thread, pthread_self()))
		return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
	if (capture->is_invalid)
		return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	return capture->work & ~capture->origin->stream.follows ? CUDA_ERROR_STREAM_CAPTURE_UNJOINED
								: CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	CUresult result;

	RETURN_IF_FAILED(check_context());
	if (!object_is(stream, STREAM) || !stream->stream.capture || !graph)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (stream->stream.capture->graph.origin != stream)
		return invalidate(stream->stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
				  "The capture began on another stream");
	result = check_ending(&stream->stream.capture->graph);
	*graph = result ? NULL : stream->stream.capture;
	if (result)
		capture_abandon(stream);
	else
		finish(*graph);
	return result;
}
