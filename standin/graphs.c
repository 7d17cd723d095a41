/* Graphs of kernel, allocation and free nodes. */
#include "standin/memory.h"

/* A node that allocates or frees keeps that address from being reused until the node goes. */
static CUresult add_node(struct object **out, struct object *owner, const struct object *node)
{
	RETURN_IF_FAILED(object_make(out, NODE, owner));
	(*out)->node = node->node;
	if (node->node.type == KERNEL_NODE || graph_memory_hold(node->node.target))
		return CUDA_SUCCESS;
	object_destroy(*out, NODE);
	return refuse(CUDA_ERROR_INVALID_VALUE, "The pointer is not from an allocation node");
}

static CUresult copy_node(struct object *owner, const struct object *node)
{
	struct object *copy;

	return add_node(&copy, owner, node);
}

static CUresult add_allocation(struct object **out, struct object *graph, CUdeviceptr *start,
			       size_t size, CUdevice device)
{
	struct object node = {.node.type = ALLOCATION_NODE};
	CUresult result;

	if (!start)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(memory_allocate(
		&node.node.target,
		(struct block){.type = GRAPH_BLOCK, .size = size, .device = device, .holds = 1}));
	result = add_node(out, graph, &node);
	graph_memory_drop(node.node.target);
	if (!result)
		*start = node.node.target;
	return result;
}

static struct object *next_node(struct object *node, const struct object *graph,
				enum node_type type)
{
	while ((node = object_next(node, NODE, graph)) && node->node.type != type)
		;
	return node;
}

static CUresult add_free(struct object **out, struct object *graph, CUdeviceptr start)
{
	for (struct object *node = NULL; (node = next_node(node, graph, FREE_NODE));)
		if (node->node.target == start)
			return refuse(CUDA_ERROR_INVALID_VALUE, "The graph frees that already");
	return add_node(out, graph, &(struct object){.node = {.type = FREE_NODE, .target = start}});
}

static CUresult destroy_graph(struct object *graph, enum kind kind)
{
	for (struct object *node = NULL; (node = object_next(node, NODE, graph));)
		if (node->node.type != KERNEL_NODE)
			graph_memory_drop(node->node.target);
	return object_destroy(graph, kind);
}

CUresult capture_allocation(struct object *stream, CUdeviceptr *out, size_t size, CUdevice device)
{
	struct object *node;

	RETURN_IF_FAILED(capture_add_work(stream));
	return add_allocation(&node, stream->stream.capture, out, size, device);
}

CUresult capture_free(struct object *stream, CUdeviceptr start)
{
	struct object *node;

	RETURN_IF_FAILED(capture_add_work(stream));
	return add_free(&node, stream->stream.capture, start);
}

static CUresult submit(CUstream stream, const struct object *node, bool continues)
{
	RETURN_IF_FAILED(check_implicit_order(stream));
	stream = stream_resolve(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->stream.capture)
		return capture_add_work(stream) ?: copy_node(stream->stream.capture, node);
	if (node->node.stores && !memory_is_live(node->node.target, 1))
		device_fault();
	tool_see_kernel(stream, node, continues);
	return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, const struct object *node)
{
	return submit(stream, node, false);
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

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
				size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	if (!params || (count && !dependencies))
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(check_location(&params->poolProps.location));
	return add_allocation(node, graph, &params->dptr, params->bytesize,
			      params->poolProps.location.id);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
			       size_t count, CUdeviceptr pointer)
{
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	return count && !dependencies ? CUDA_ERROR_INVALID_VALUE : add_free(node, graph, pointer);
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
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	RETURN_IF_FAILED(object_make(executable, GRAPH_EXEC, NULL));
	(*executable)->executable.auto_free =
		flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
	for (struct object *node = NULL; (node = object_next(node, NODE, graph));)
		RETURN_IF_FAILED(copy_node(*executable, node));
	return CUDA_SUCCESS;
}

/* No edges are kept: allocations come first and frees last, which suits every valid graph. */
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
	struct object *node = NULL;

	RETURN_IF_FAILED(check_graph(executable, GRAPH_EXEC));
	if (!stream_resolve(stream))
		return CUDA_ERROR_INVALID_HANDLE;
	while ((node = next_node(node, executable, ALLOCATION_NODE)))
		RETURN_IF_FAILED(
			graph_memory_back(node->node.target, executable->executable.auto_free));
	for (bool more = false; (node = next_node(node, executable, KERNEL_NODE)); more = true)
		RETURN_IF_FAILED(submit(stream, node, more));
	while ((node = next_node(node, executable, FREE_NODE)))
		RETURN_IF_FAILED(memory_release(node->node.target, GRAPH_BLOCK));
	return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
	RETURN_IF_FAILED(check_graph(executable, GRAPH_EXEC));
	return destroy_graph(executable, GRAPH_EXEC);
}

CUresult cuGraphDestroy(CUgraph graph)
{
	RETURN_IF_FAILED(check_graph(graph, GRAPH));
	return destroy_graph(graph, GRAPH);
}
