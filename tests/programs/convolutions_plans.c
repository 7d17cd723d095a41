/* The backend API has no search: a tuner executes each plan, on the caller's own buffers. */
#include <stdbool.h>

#include "tests/programs/convolutions.h"

#define BATCH 4
#define CHANNELS 16
#define SIDE 8
#define TAPS 3
#define ELEMENTS ((size_t)BATCH * CHANNELS * SIDE * SIDE)
#define WEIGHTS ((size_t)CHANNELS * CHANNELS * TAPS * TAPS)
#define PLANS 3
#define MAX_CONFIGURATIONS 64

#define CREATE(kind, out)                                                                          \
	CHECK(cudnnBackendCreateDescriptor(CUDNN_BACKEND_##kind##_DESCRIPTOR, out))
#define SET(descriptor, name, type, count, values)                                                 \
	CHECK(cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count,    \
				       values))

typedef cudnnBackendDescriptor_t descriptor_t;

static const int64_t ids[] = {'x', 'w', 'y'};
static cudnnHandle_t handle;
static CUdeviceptr output, workspace;

static void start(void)
{
	start_cuda();
	CHECK(cudnnCreate(&handle));
	output = filled(CUDNN_DATA_FLOAT, ELEMENTS, 0);
	OK(cuMemAlloc_v2(&workspace, WORKSPACE_SIZE));
}

static descriptor_t tensor(int64_t id, int64_t n, int64_t side)
{
	int64_t sizes[] = {n, CHANNELS, side, side}, alignment = 16;
	int64_t strides[] = {CHANNELS * side * side, side * side, side, 1};
	cudnnDataType_t type = CUDNN_DATA_FLOAT;
	descriptor_t made;

	CREATE(TENSOR, &made);
	SET(made, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
	SET(made, TENSOR_DIMENSIONS, INT64, 4, sizes);
	SET(made, TENSOR_STRIDES, INT64, 4, strides);
	SET(made, TENSOR_UNIQUE_ID, INT64, 1, &id);
	SET(made, TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment);
	CHECK(cudnnBackendFinalize(made));
	return made;
}

static descriptor_t convolution(int64_t pad)
{
	int64_t rank = 2, pads[] = {pad, pad}, ones[] = {1, 1};
	cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
	cudnnDataType_t type = CUDNN_DATA_FLOAT;
	descriptor_t made;

	CREATE(CONVOLUTION, &made);
	SET(made, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &type);
	SET(made, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
	SET(made, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &rank);
	SET(made, CONVOLUTION_PRE_PADDINGS, INT64, 2, pads);
	SET(made, CONVOLUTION_POST_PADDINGS, INT64, 2, pads);
	SET(made, CONVOLUTION_DILATIONS, INT64, 2, ones);
	SET(made, CONVOLUTION_FILTER_STRIDES, INT64, 2, ones);
	CHECK(cudnnBackendFinalize(made));
	return made;
}

/* Whatever the padding, the output has the same shape. */
static descriptor_t graph_with(float beta, int64_t pad)
{
	descriptor_t x = tensor(ids[0], BATCH, SIDE + TAPS - 1 - 2 * pad);
	descriptor_t w = tensor(ids[1], CHANNELS, TAPS), y = tensor(ids[2], BATCH, SIDE);
	descriptor_t settings = convolution(pad), operation, graph;
	float alpha = 1;

	CREATE(OPERATION_CONVOLUTION_FORWARD, &operation);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_X, BACKEND_DESCRIPTOR, 1, &x);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_W, BACKEND_DESCRIPTOR, 1, &w);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_Y, BACKEND_DESCRIPTOR, 1, &y);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, BACKEND_DESCRIPTOR, 1, &settings);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &alpha);
	SET(operation, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &beta);
	CHECK(cudnnBackendFinalize(operation));

	CREATE(OPERATIONGRAPH, &graph);
	SET(graph, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &operation);
	SET(graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle);
	CHECK(cudnnBackendFinalize(graph));
	return graph;
}

/* False if the engine does not support the graph after all, or wants too much workspace. */
static bool make_plan(descriptor_t configuration, descriptor_t *plan)
{
	int64_t needed = INT64_MAX, got;

	CREATE(EXECUTION_PLAN, plan);
	SET(*plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle);
	SET(*plan, EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1, &configuration);
	if (cudnnBackendFinalize(*plan) == CUDNN_STATUS_SUCCESS)
		CHECK(cudnnBackendGetAttribute(*plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
					       CUDNN_TYPE_INT64, 1, &got, &needed));
	if (needed > WORKSPACE_SIZE)
		CHECK(cudnnBackendDestroyDescriptor(*plan));
	return needed <= WORKSPACE_SIZE;
}

/* Returns how many plans it made. */
static int plans_from(cudnnBackendHeurMode_t mode, descriptor_t graph, descriptor_t *out, int room)
{
	descriptor_t heuristics, configurations[MAX_CONFIGURATIONS];
	int64_t offered = 0, count = 0;
	int made = 0;

	CREATE(ENGINEHEUR, &heuristics);
	SET(heuristics, ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph);
	SET(heuristics, ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
	if (cudnnBackendFinalize(heuristics) == CUDNN_STATUS_SUCCESS)
		CHECK(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
					       CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &offered, NULL));
	offered = LEAST(offered, MAX_CONFIGURATIONS);
	for (int i = 0; i < offered; i++)
		CREATE(ENGINECFG, &configurations[i]);
	if (offered)
		CHECK(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
					       CUDNN_TYPE_BACKEND_DESCRIPTOR, offered, &count,
					       configurations));
	for (int i = 0; i < offered; i++) {
		if (i < count && made < room && make_plan(configurations[i], &out[made]))
			made++;
		else
			CHECK(cudnnBackendDestroyDescriptor(configurations[i]));
	}
	return made;
}

static void make_plans(descriptor_t graph, descriptor_t *out, int wanted)
{
	int made = plans_from(CUDNN_HEUR_MODE_A, graph, out, wanted);

	made += plans_from(CUDNN_HEUR_MODE_FALLBACK, graph, out + made, wanted - made);
	REQUIRE(made == wanted);
}

/* With inputs of its own, which are large enough for no padding. */
static descriptor_t make_pack(void)
{
	size_t side = SIDE + TAPS - 1;
	void *pointers[] = {(void *)filled(CUDNN_DATA_FLOAT, side * side * BATCH * CHANNELS, 1),
			    (void *)filled(CUDNN_DATA_FLOAT, WEIGHTS, 1), (void *)output};
	descriptor_t pack;

	CREATE(VARIANT_PACK, &pack);
	SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 3, pointers);
	SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, 3, ids);
	SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace);
	CHECK(cudnnBackendFinalize(pack));
	return pack;
}

/* How many convolutions have gone into an element that is clear of the padding. */
static double sums(void)
{
	return element_at(output, CUDNN_DATA_FLOAT, SIDE + 1) / (CHANNELS * TAPS * TAPS);
}

static void zero(void)
{
	OK(cuMemsetD8_v2(output, 0, ELEMENTS * sizeof(float)));
}

/* Prints the winner's result straight after the tuning, and then on a zeroed output. */
static void tune_and_run(float beta, bool rewrite)
{
	descriptor_t candidates[PLANS], pack;
	double first;

	start();
	make_plans(graph_with(beta, 1), candidates, PLANS);
	pack = make_pack();
	for (int i = 0; i < PLANS; i++) {
		CHECK(cudnnBackendExecute(handle, candidates[i], pack)); /* site: tune */
		OK(cuStreamSynchronize(NULL));
		if (rewrite)
			zero();
	}
	CHECK(cudnnBackendExecute(handle, candidates[0], pack)); /* site: winner */
	first = sums();
	zero();
	CHECK(cudnnBackendExecute(handle, candidates[0], pack));
	printf("%.3g %.3g\n", first, sums());
}

void plans(void)
{
	tune_and_run(1, false);
}

void plans_beta_zero(void)
{
	tune_and_run(0, false);
}

void plans_rewritten(void)
{
	tune_and_run(1, true);
}

/* A careful tuner: it times each plan twice, on the output or on scratch, and cleans up. */
static void tune_in_rounds(bool on_scratch)
{
	descriptor_t candidates[PLANS], pack, trial;
	CUdeviceptr real;

	start();
	make_plans(graph_with(1, 1), candidates, PLANS);
	pack = make_pack();
	real = output;
	if (on_scratch)
		output = filled(CUDNN_DATA_FLOAT, ELEMENTS, 0);
	trial = make_pack();
	output = real;
	for (int i = 0; i < 2 * PLANS; i++)
		CHECK(cudnnBackendExecute(handle, candidates[i % PLANS], trial));
	if (!on_scratch)
		zero();
	CHECK(cudnnBackendExecute(handle, candidates[0], pack));
	printf("%.3g\n", sums());
}

void plans_in_rounds(void)
{
	tune_in_rounds(false);
}

void plans_on_scratch(void)
{
	tune_in_rounds(true);
}

void one_plan_repeated(void)
{
	descriptor_t plan, pack;

	start();
	make_plans(graph_with(1, 1), &plan, 1);
	pack = make_pack();
	for (int i = 0; i < PLANS + 1; i++)
		CHECK(cudnnBackendExecute(handle, plan, pack));
	printf("%.3g\n", sums());
}

void plans_accumulate(void)
{
	descriptor_t terms[PLANS], packs[PLANS];

	start();
	for (int i = 0; i < PLANS; i++) {
		make_plans(graph_with(1, i % 2), &terms[i], 1);
		packs[i] = make_pack();
	}
	for (int i = 0; i < PLANS; i++)
		CHECK(cudnnBackendExecute(handle, terms[i], packs[i]));
	printf("%.3g\n", sums());
}
