/* Checks a launch as the driver does, and finds where its kernel would store. */
#include <string.h>

#include "standin/state.h"

static const char *extra_buffer(void **extra)
{
	for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
		if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
			return extra[1];
	return NULL;
}

static CUresult describe(struct object *node, const struct object *code,
			 const CUlaunchConfig *config, void **params, void **extra, bool runs_now)
{
	struct traits traits;
	const char *buffer;

	if (!object_is(code, FUNCTION) && !object_is(code, KERNEL))
		return CUDA_ERROR_INVALID_HANDLE;
	traits = code->code.traits;
	/* The driver adds a node to a graph however many registers it needs. */
	traits.registers *= runs_now;
	RETURN_IF_FAILED(check_limits(&traits, config));
	buffer = extra_buffer(extra);
	if (code->code.param_count && !params == !buffer)
		return CUDA_ERROR_INVALID_VALUE;
	node->node.name = code->code.name;
	node->node.blocks = config->gridDimX;
	node->node.threads = config->blockDimX;
	node->node.stores = false;
	for (size_t i = 0; code->code.stores && !node->node.stores && i < code->code.param_count;
	     i++) {
		const struct param *param = &code->code.params[i];

		node->node.stores = param->size == sizeof(node->node.target);
		if (node->node.stores)
			memcpy(&node->node.target, buffer ? buffer + param->offset : params[i],
			       sizeof(node->node.target));
	}
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
			CUstream stream, void **params, void **extra)
{
	CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
				 block_z, shared, stream, NULL,	   0};

	return cuLaunchKernelEx(&config, function, params, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
				   unsigned grid_z, unsigned block_x, unsigned block_y,
				   unsigned block_z, unsigned shared, CUstream stream,
				   void **params)
{
	CUlaunchAttribute together = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
	CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x,   block_y,
				 block_z, shared, stream, &together, 1};

	return cuLaunchKernelEx(&config, function, params, NULL);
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
	struct object node = {0};

	RETURN_IF_FAILED(check_context());
	if (!config)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(capture_check_launch(
		config->hStream, describe(&node, function, config, params, extra, true)));
	return stream_submit(config->hStream, &node);
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
				 size_t count, const CUDA_KERNEL_NODE_PARAMS *params)
{
	struct object described = {0};
	CUlaunchConfig config;

	RETURN_IF_FAILED(check_context());
	if (!object_is(graph, GRAPH) || !params || (count && !dependencies))
		return CUDA_ERROR_INVALID_VALUE;
	config = (CUlaunchConfig){params->gridDimX,
				  params->gridDimY,
				  params->gridDimZ,
				  params->blockDimX,
				  params->blockDimY,
				  params->blockDimZ,
				  params->sharedMemBytes,
				  NULL,
				  NULL,
				  0};
	RETURN_IF_FAILED(describe(&described, params->func ? params->func : params->kern, &config,
				  params->kernelParams, params->extra, false));
	RETURN_IF_FAILED(object_make(node, NODE, graph));
	(*node)->node = described.node;
	return CUDA_SUCCESS;
}
