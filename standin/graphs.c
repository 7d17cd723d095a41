/* Stream capture, and graphs of kernel nodes. */
#include "standin/state.h"

static _Atomic int captures;

static CUresult copy_node(struct object *owner, const struct object *node)
{
	struct object *copy;

	RETURN_IF_FAILED(object_make(&copy, NODE, owner));
	copy->node = node->node;
	return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, const struct object *node)
{
	stream = stream_resolve(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->stream.capture)
		return stream->stream.capture_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
						     : copy_node(stream->stream.capture, node);
	if (node->node.stores && !memory_is_live(node->node.target, 1))
		device_fault();
	return CUDA_SUCCESS;
}

CUresult check_no_capture(void)
{
	if (!captures)
		return CUDA_SUCCESS;
	for (struct object *stream = NULL; (stream = object_next(stream, STREAM, NULL));)
		stream->stream.capture_broken = stream->stream.capture;
	return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
		      "That is not allowed during a capture");
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode)
{
	RETURN_IF_FAILED(check_context());
	if (!object_is(stream, STREAM))
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (mode != CU_STREAM_CAPTURE_MODE_GLOBAL)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (stream->stream.capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	RETURN_IF_FAILED(object_make(&stream->stream.capture, GRAPH, NULL));
	stream->stream.capture_broken = false;
	captures++;
	return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	RETURN_IF_FAILED(check_context());
	if (!object_is(stream, STREAM) || !stream->stream.capture || !graph)
		return CUDA_ERROR_ILLEGAL_STATE;
	*graph = stream->stream.capture;
	stream->stream.capture = NULL;
	captures--;
	if (!stream->stream.capture_broken)
		return CUDA_SUCCESS;
	object_destroy(*graph, GRAPH);
	*graph = NULL;
	return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static CUresult check_graph(const struct object *graph, enum kind kind)
{
	RETURN_IF_FAILED(check_context());
	return object_is(graph, kind) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
	RETURN_IF_FAILED(check_initialised());
	return flags ? CUDA_ERROR_INVALID_VALUE : object_make(graph, GRAPH, NULL);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	size_t found = 0;

	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	if (!count)
		return CUDA_ERROR_INVALID_VALUE;
	for (struct object *node = NULL;
	     (!nodes || found < *count) && (node = object_next(node, NODE, graph)); found++)
		if (nodes)
			nodes[found] = node;
	*count = found;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
				     unsigned long long flags)
{
	(void)flags;
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	RETURN_IF_FAILED(object_make(executable, GRAPH_EXEC, NULL));
	for (struct object *node = NULL; (node = object_next(node, NODE, graph));)
		RETURN_IF_FAILED(copy_node(*executable, node));
	return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
	RETURN_IF_FAILED(check_graph(executable, GRAPH_EXEC));
	for (struct object *node = NULL; (node = object_next(node, NODE, executable));)
		RETURN_IF_FAILED(stream_submit(stream, node));
	return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
	RETURN_IF_FAILED(check_graph(executable, GRAPH_EXEC));
	return object_destroy(executable, GRAPH_EXEC);
}

CUresult cuGraphDestroy(CUgraph graph)
{
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	return object_destroy(graph, GRAPH);
}
