/* The limits of the device, which are an H100's, and those of each kernel. */
#include "standin/state.h"

#define MAX_THREADS 1024
#define MAX_BLOCK_Z 64
#define MAX_GRID_YZ 65535
#define MAX_SHARED (227 * KIB)
#define REGISTERS 65536
#define PROCESSORS 132
#define PROCESSOR_THREADS 2048
#define PROCESSOR_BLOCKS 32

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
	static const int values[256] = {
		[1] = MAX_THREADS, MAX_THREADS,	      MAX_THREADS, MAX_BLOCK_Z,	      INT32_MAX,
		MAX_GRID_YZ,	   MAX_GRID_YZ,	      48 * KIB,	   64 * KIB,	      32,
		[12] = REGISTERS,  [16] = PROCESSORS, [75] = 9,	   [97] = MAX_SHARED,
	};

	RETURN_IF_FAILED(check_device(device));
	if (attribute <= 0 || attribute >= (int)ARRAY_SIZE(values))
		return CUDA_ERROR_INVALID_VALUE;
	return give_int(value, values[attribute]);
}

static unsigned threads_by_registers(const struct traits *traits)
{
	return REGISTERS / ROUND_UP(MOST(traits->registers, 1), 8) / 128 * 128;
}

static unsigned most_cluster(const struct traits *traits)
{
	return traits->large_clusters ? 16 : 8;
}

static unsigned resident_blocks(const struct traits *traits, unsigned threads)
{
	return LEAST(LEAST(threads_by_registers(traits), PROCESSOR_THREADS) / ROUND_UP(threads, 32),
		     PROCESSOR_BLOCKS);
}

static CUresult get_attribute(int *value, int attribute, const struct object *code, enum kind kind)
{
	const struct traits *traits;

	RETURN_IF_FAILED(check_code(code, kind, value));
	traits = &code->code.traits;

	const unsigned values[] = {
		LEAST(LEAST(threads_by_registers(traits), traits->bound), MAX_THREADS),
		traits->static_shared,
		[4] = traits->registers,
		[8] = traits->dynamic_shared,
		[11] = traits->cluster,
		traits->cluster != 0,
		traits->cluster != 0,
		traits->large_clusters,
	};
	return give_int(value, (size_t)attribute < ARRAY_SIZE(values) ? values[attribute] : 0);
}

static CUresult set_attribute(int attribute, int value, struct object *code, enum kind kind)
{
	RETURN_IF_FAILED(check_code(code, kind, code));
	if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
		code->code.traits.large_clusters = value;
	else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
		 (unsigned)value <= MAX_SHARED - code->code.traits.static_shared)
		code->code.traits.dynamic_shared = value;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int *value, int attribute, CUkernel kernel, CUdevice device)
{
	RETURN_IF_FAILED(get_attribute(value, attribute, kernel, KERNEL));
	return check_device(device);
}

CUresult cuKernelSetAttribute(int attribute, int value, CUkernel kernel, CUdevice device)
{
	RETURN_IF_FAILED(check_device(device));
	return set_attribute(attribute, value, kernel, KERNEL);
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function)
{
	return get_attribute(value, attribute, function, FUNCTION);
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value)
{
	return set_attribute(attribute, value, function, FUNCTION);
}

/* It has what its kernel has now. */
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
	RETURN_IF_FAILED(check_code(kernel, KERNEL, function));
	*function = object_next(NULL, FUNCTION, kernel);
	if (!*function)
		RETURN_IF_FAILED(object_make(function, FUNCTION, kernel));
	(*function)->code = kernel->code;
	return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
						     size_t shared)
{
	(void)shared;
	RETURN_IF_FAILED(check_code(function, FUNCTION, blocks));
	return threads > 0 ? give_int(blocks, resident_blocks(&function->code.traits, threads))
			   : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
					    const CUlaunchConfig *config)
{
	RETURN_IF_FAILED(check_code(function, FUNCTION, config));
	return give_int(size, most_cluster(&function->code.traits));
}

static CUresult check_cluster(const struct traits *traits, const CUlaunchConfig *config,
			      const unsigned *size)
{
	uint64_t blocks = (uint64_t)size[0] * size[1] * size[2];

	if (!blocks && (size[0] || size[1] || size[2]))
		return CUDA_ERROR_INVALID_CLUSTER_SIZE;
	if (blocks && (config->gridDimX % size[0] || config->gridDimY % size[1] ||
		       config->gridDimZ % size[2] || blocks > most_cluster(traits) ||
		       (traits->cluster && (size[0] != traits->cluster || blocks != size[0]))))
		return CUDA_ERROR_INVALID_CLUSTER_SIZE;
	return CUDA_SUCCESS;
}

static CUresult check_attributes(const struct traits *traits, const CUlaunchConfig *config,
				 unsigned threads)
{
	uint64_t blocks = (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;

	for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
		const CUlaunchAttribute *attribute = &config->attrs[i];

		if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
			RETURN_IF_FAILED(
				check_cluster(traits, config, attribute->value.clusterDim));
		if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE &&
		    attribute->value.cooperative &&
		    blocks > PROCESSORS * resident_blocks(traits, threads))
			return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
	}
	return check_cluster(traits, config,
			     (unsigned[]){traits->cluster, !!traits->cluster, !!traits->cluster});
}

CUresult check_limits(const struct traits *traits, const CUlaunchConfig *config)
{
	uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;

	if (!threads || threads > LEAST(traits->bound, MAX_THREADS) ||
	    config->blockDimZ > MAX_BLOCK_Z)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "A block of (%u,%u,%u) is outside the limits", config->blockDimX,
			      config->blockDimY, config->blockDimZ);
	if (!config->gridDimX || !config->gridDimY || !config->gridDimZ ||
	    config->gridDimX > INT32_MAX || MOST(config->gridDimY, config->gridDimZ) > MAX_GRID_YZ)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "A grid of (%u,%u,%u) is outside the limits", config->gridDimX,
			      config->gridDimY, config->gridDimZ);
	if (config->sharedMemBytes > traits->dynamic_shared)
		return refuse(CUDA_ERROR_INVALID_VALUE,
			      "%u bytes of shared memory are over the limit",
			      config->sharedMemBytes);
	if (threads > threads_by_registers(traits))
		return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
	return check_attributes(traits, config, threads);
}
