#include "model/incidents/launch_limits.h"

#include "base/globs.h"
#include "base/hash.h"

/* From cuda.h. */
#define ATTRIBUTE_DYNAMIC_SHARED (FACT_DYNAMIC_SHARED - FACT_OF_KERNEL)

#define FIRST_MAJOR_WITH_CLUSTERS 9

/* How the driver and the runtime name the parts of a launch. */
static const struct spelling {
	const char *grid[AXES], *block[AXES], *shared[2];
} spellings[] = {
	{{"gridDimX", "gridDimY", "gridDimZ"},
	 {"blockDimX", "blockDimY", "blockDimZ"},
	 {"sharedMemBytes"}},
	{{"gridDim.x", "gridDim.y", "gridDim.z"},
	 {"blockDim.x", "blockDim.y", "blockDim.z"},
	 {"sharedMem", "dynamicSmemBytes"}},
};

static void read_shape(struct launch_request *request, const struct api_tables *api,
		       const struct value *fields, const struct spelling *spelling)
{
	if (request->kind || !value_find(api, fields, spelling->grid[0]))
		return;
	request->kind = REQUEST_LAUNCH;
	for (int axis = 0; axis < AXES; axis++) {
		request->grid[axis] = value_number(api, fields, spelling->grid[axis]);
		request->block[axis] = value_number(api, fields, spelling->block[axis]);
	}
	request->shared = value_number(api, fields, spelling->shared[0]) +
			  value_number(api, fields, spelling->shared[1]);
}

static void read_value(struct launch_request *request, const struct api_tables *api,
		       const struct value *value)
{
	static const char *const cluster[AXES] = {"clusterDim.x", "clusterDim.y", "clusterDim.z"};

	if (value->form == VALUE_SCALAR && value->type->kind == API_KERNEL && !request->handle)
		request->handle = value->bits;
	if (value->form == VALUE_FIELDS) {
		for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
			read_shape(request, api, value, &spellings[i]);
		for (int axis = 0; axis < AXES && value_find(api, value, cluster[axis]); axis++)
			request->cluster[axis] = value_number(api, value, cluster[axis]);
	}
	for (value = value->children; value; value = value->next)
		read_value(request, api, value);
}

void launch_request_read(struct launch_request *request, const struct seen_call *call)
{
	const struct value *arguments = seen_arguments(call);

	*request = (struct launch_request){0};
	read_value(request, call->api, arguments);
	if (call->params)
		request->params_hash = hash_bytes(0, call->params->bytes, call->params->size);
	if (globs_match("cuFuncSetAttribute\0cuKernelSetAttribute\0", call->at.actor.call) &&
	    value_number(call->api, arguments, "attrib") == ATTRIBUTE_DYNAMIC_SHARED) {
		request->kind = REQUEST_SHARED;
		request->shared = value_number(call->api, arguments, "value") +
				  value_number(call->api, arguments, "val");
	}
}

#define LIMIT(field) offsetof(struct launch_limits, field)

static const struct {
	enum fact_key key;
	size_t offset;
	uint64_t otherwise;
} sources[] = {
	{FACT_MOST_THREADS, LIMIT(threads), 1024},
	{FACT_MOST_BLOCK_X, LIMIT(block[0]), 1024},
	{FACT_MOST_BLOCK_Y, LIMIT(block[1]), 1024},
	{FACT_MOST_BLOCK_Z, LIMIT(block[2]), 64},
	{FACT_MOST_GRID_X, LIMIT(grid[0]), INT32_MAX},
	{FACT_MOST_GRID_Y, LIMIT(grid[1]), UINT16_MAX},
	{FACT_MOST_GRID_Z, LIMIT(grid[2]), UINT16_MAX},
	{FACT_MOST_REGISTERS, LIMIT(block_registers), 0},
	{FACT_PROCESSORS, LIMIT(processors), 0},
	{FACT_MAJOR, LIMIT(major), 0},
	{FACT_MINOR, LIMIT(minor), 0},
	{FACT_MOST_OPTED_IN, LIMIT(opted_in_shared), 0},
	{FACT_KERNEL_THREADS, LIMIT(kernel_threads), 0},
	{FACT_REGISTERS, LIMIT(registers), 0},
	{FACT_STATIC_SHARED, LIMIT(static_shared), 0},
	{FACT_DYNAMIC_SHARED, LIMIT(dynamic_shared), 0},
	{FACT_CLUSTER_X, LIMIT(required_cluster[0]), 0},
	{FACT_CLUSTER_Y, LIMIT(required_cluster[1]), 0},
	{FACT_CLUSTER_Z, LIMIT(required_cluster[2]), 0},
	{FACT_LARGE_CLUSTERS, LIMIT(large_clusters), 0},
	{FACT_RESIDENT_BLOCKS, LIMIT(resident_blocks), 0},
	{FACT_MOST_CLUSTER, LIMIT(cluster), 0},
};

static void add_target(struct launch_limits *limits, uint32_t target)
{
	uint32_t at = 0;

	while (at < limits->target_count && limits->targets[at] < target)
		at++;
	if (limits->target_count == MAX_TARGETS ||
	    (at < limits->target_count && limits->targets[at] == target))
		return;
	memmove(limits->targets + at + 1, limits->targets + at,
		(limits->target_count++ - at) * sizeof(target));
	limits->targets[at] = target;
}

void launch_limits_read(struct launch_limits *limits, const struct seen_call *call)
{
	const struct record *record = call->event->record;
	const struct capture *facts = record_capture(call->api, record, CAPTURE_FACTS, 0);

	*limits = (struct launch_limits){0};
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		uint64_t value = 0;

		/* Each was an int, which keeps the arithmetic on them in range. */
		record_fact(call->api, record, sources[i].key, &value);
		*(uint64_t *)((char *)limits + sources[i].offset) =
			value && value <= INT32_MAX ? value : sources[i].otherwise;
	}
	for (size_t i = 0; facts && i < facts->size / sizeof(struct fact); i++)
		if (((const struct fact *)facts->bytes)[i].key == FACT_TARGET)
			add_target(limits, ((const struct fact *)facts->bytes)[i].value);
}

uint64_t axes_product(const uint64_t *axes)
{
	uint64_t product = 1;

	for (int axis = 0; axis < AXES; axis++)
		if (__builtin_mul_overflow(product, axes[axis], &product))
			return UINT64_MAX;
	return product;
}

static const struct breach none;

static struct breach over(enum breach_kind kind, uint32_t axis, uint64_t asked, uint64_t allowed)
{
	return asked > allowed ? (struct breach){kind, axis, asked, allowed} : none;
}

static struct breach in_grid(const struct launch_request *request,
			     const struct launch_limits *limits)
{
	for (uint32_t axis = 0; axis < AXES; axis++) {
		if (!request->grid[axis])
			return (struct breach){BREACH_EMPTY_GRID, axis, 0, limits->grid[axis]};
		if (request->grid[axis] > limits->grid[axis])
			return over(BREACH_GRID, axis, request->grid[axis], limits->grid[axis]);
	}
	return none;
}

static struct breach in_block(const struct launch_request *request,
			      const struct launch_limits *limits)
{
	struct breach breach =
		over(BREACH_THREADS, 0, axes_product(request->block), limits->threads);

	for (uint32_t axis = 0; axis < AXES; axis++) {
		if (!request->block[axis])
			return (struct breach){BREACH_EMPTY_BLOCK, axis, 0, limits->block[axis]};
		if (!breach.kind)
			breach =
				over(BREACH_BLOCK, axis, request->block[axis], limits->block[axis]);
	}
	return breach;
}

/* The driver gives one limit for a kernel. Where its registers allow more, it was declared. */
static struct breach in_kernel(const struct launch_request *request,
			       const struct launch_limits *limits)
{
	uint64_t threads = axes_product(request->block);
	uint64_t fitting = limits->block_registers /
			   ROUND_UP(MOST(limits->registers, 1), REGISTER_STEP) / THREAD_STEP *
			   THREAD_STEP;

	if (!limits->kernel_threads)
		return none;
	return over(fitting == limits->kernel_threads ? BREACH_REGISTERS : BREACH_BOUNDS, 0,
		    threads, limits->kernel_threads);
}

static struct breach in_shared(const struct launch_request *request,
			       const struct launch_limits *limits)
{
	uint64_t most =
		limits->opted_in_shared - LEAST(limits->static_shared, limits->opted_in_shared);

	if (limits->opted_in_shared && request->shared > most)
		return over(BREACH_SHARED, 0, request->shared, most);
	return limits->kernel_threads && request->kind == REQUEST_LAUNCH
		       ? over(BREACH_OPT_IN, 0, request->shared, limits->dynamic_shared)
		       : none;
}

static struct breach in_cluster(const struct launch_request *request,
				const struct launch_limits *limits)
{
	const uint64_t *required = limits->required_cluster;
	const uint64_t *cluster = axes_product(request->cluster) ? request->cluster : required;
	uint64_t size = axes_product(cluster);

	for (uint32_t axis = 0; axis < AXES; axis++)
		if (!request->cluster[axis] &&
		    (request->cluster[0] || request->cluster[1] || request->cluster[2]))
			return (struct breach){BREACH_EMPTY_CLUSTER, axis, 0, PORTABLE_CLUSTER};
	if (!size)
		return none;
	if (limits->major && limits->major < FIRST_MAJOR_WITH_CLUSTERS)
		return over(BREACH_NO_CLUSTERS, 0, size, 0);
	for (uint32_t axis = 0; axis < AXES; axis++)
		if (axes_product(required) && cluster[axis] != required[axis])
			return (struct breach){BREACH_CLUSTER_SHAPE, axis, cluster[axis],
					       required[axis]};
	for (uint32_t axis = 0; axis < AXES; axis++)
		if (cluster[axis] && request->grid[axis] % cluster[axis])
			return (struct breach){BREACH_CLUSTER_GRID, axis, request->grid[axis],
					       cluster[axis]};
	if (limits->cluster)
		return over(BREACH_CLUSTER_SIZE, 0, size, limits->cluster);
	return limits->kernel_threads && !limits->large_clusters
		       ? over(BREACH_CLUSTER_SIZE, 0, size, PORTABLE_CLUSTER)
		       : none;
}

/* The agent asks how many blocks fit only where the driver has said that they are too many. */
static struct breach in_cooperation(const struct launch_request *request,
				    const struct launch_limits *limits)
{
	uint64_t resident = limits->resident_blocks * limits->processors;

	return resident ? over(BREACH_COOPERATIVE, 0, axes_product(request->grid), resident) : none;
}

struct breach breach_find(const struct launch_request *request, const struct launch_limits *limits)
{
	static struct breach (*const searches[])(const struct launch_request *,
						 const struct launch_limits *) = {
		in_grid, in_block, in_kernel, in_shared, in_cluster, in_cooperation};
	struct breach breach = none;

	if (request->kind == REQUEST_SHARED)
		return in_shared(request, limits);
	for (size_t i = 0; request->kind && !breach.kind && i < ARRAY_SIZE(searches); i++)
		breach = searches[i](request, limits);
	return breach;
}
