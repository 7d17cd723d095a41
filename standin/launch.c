/* Checks a launch as the driver does, and finds where its kernel would store. */
#include <string.h>

#include "standin/state.h"

#define MAX_THREADS 1024
#define MAX_GRID_YZ 65535
#define MAX_SHARED (48 * KIB)

static CUresult check_shape(const CUDA_KERNEL_NODE_PARAMS *launch)
{
	uint64_t threads = (uint64_t)launch->blockDimX * launch->blockDimY * launch->blockDimZ;

	if (!threads || threads > MAX_THREADS)
		return refuse(CUDA_ERROR_INVALID_VALUE, "A block of %lu threads is outside 1 to %d",
			      threads, MAX_THREADS);
	if (!launch->gridDimX || !launch->gridDimY || !launch->gridDimZ ||
	    MOST(launch->gridDimY, launch->gridDimZ) > MAX_GRID_YZ)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "A grid of (%u,%u,%u) is outside the limits", launch->gridDimX,
			      launch->gridDimY, launch->gridDimZ);
	if (launch->sharedMemBytes > MAX_SHARED)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "%u bytes of shared memory are over the limit",
			      launch->sharedMemBytes);
	return CUDA_SUCCESS;
}

static const char *extra_buffer(void **extra)
{
	for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
		if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
			return extra[1];
	return NULL;
}

static CUresult describe(struct object *node, const CUDA_KERNEL_NODE_PARAMS *launch)
{
	const struct object *code = launch->func ? launch->func : launch->kern;
	const char *buffer;

	if (!object_is(code, FUNCTION) && !object_is(code, KERNEL))
		return CUDA_ERROR_INVALID_HANDLE;
	RETURN_IF_FAILED(check_shape(launch));
	buffer = extra_buffer(launch->extra);
	if (code->code.param_count && !launch->kernelParams == !buffer)
		return CUDA_ERROR_INVALID_VALUE;
	node->node.stores = false;
	for (size_t i = 0; code->code.stores && !node->node.stores && i < code->code.param_count;
	     i++) {
		const struct param *param = &code->code.params[i];

		node->node.stores = param->size == sizeof(node->node.target);
		if (node->node.stores)
			memcpy(&node->node.target,
			       buffer ? buffer + param->offset : launch->kernelParams[i],
			       sizeof(node->node.target));
	}
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
			CUstream stream, void **params, void **extra)
{
	CUDA_KERNEL_NODE_PARAMS launch = {function, grid_x, grid_y, grid_z, block_x, block_y,
					  block_z,  shared, params, extra,  NULL,    NULL};
	struct object node = {0};

	RETURN_IF_FAILED(check_context());
	RETURN_IF_FAILED(describe(&node, &launch));
	return stream_submit(stream, &node);
}

CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
			     CUstream stream, void **params, void **extra)
{
	return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
			      stream, params, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
			  void **extra)
{
	RETURN_IF_FAILED(check_context());
	if (!config)
		return CUDA_ERROR_INVALID_VALUE;
	return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
			      config->blockDimX, config->blockDimY, config->blockDimZ,
			      config->sharedMemBytes, config->hStream, params, extra);
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
				 size_t count, const CUDA_KERNEL_NODE_PARAMS *params)
{
	struct object described = {0};

	RETURN_IF_FAILED(check_context());
	if (!object_is(graph, GRAPH) || !params || (count && !dependencies))
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(describe(&described, params));
	RETURN_IF_FAILED(object_make(node, NODE, graph));
	(*node)->node = described.node;
	return CUDA_SUCCESS;
}
