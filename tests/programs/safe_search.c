/*
 * Convolutions whose algorithm comes from libculens, each checked on its first call against a sum
 * made here. Every search prints a line of JSON. It runs on the stand-ins and on a GPU.
 */
#include <errno.h>
#include <stdbool.h>

/* The names that cuDNN gives these types, which culens.h uses. */
#define cudnn_handle cudnnContext
#define cudnn_tensor cudnnTensorStruct
#define cudnn_filter cudnnFilterStruct
#define cudnn_convolution cudnnConvolutionStruct

#include "include/culens.h"
#include "standin/cudnn/elements.h"
#include "tests/programs/program.h"

#define DNN(call) REQUIRE((call) == CUDNN_STATUS_SUCCESS)

/* A pass is named by the tensor that it writes. */
enum role {
	X,
	W,
	Y,
	ROLES,
};

struct axis {
	int size, filter, pad, stride, dilation;
};

struct problem {
	enum role output;
	cudnnDataType_t type;
	cudnnMathType_t math;
	int batch, groups, inputs, outputs; /* The channels are those of one group. */
	struct axis rows, columns;
	double alpha, beta;
	size_t limit;
};

struct tensor {
	int shape[4];
	size_t count, bytes;
	void *host, *device;
};

struct convolution {
	struct problem problem;
	struct tensor tensors[ROLES];
	cudnnTensorDescriptor_t x, y;
	cudnnFilterDescriptor_t w;
	cudnnConvolutionDescriptor_t descriptor;
	double alpha, beta; /* These hold floats unless the tensors are double. */
	struct culens_search_result found;
};

/* An allocator with a budget makes memory short without starving others who share the GPU. */
struct pool {
	size_t budget, held, peak;
};

static cudnnHandle_t handle;
static CUstream stream;
static uint64_t seed;

static int between(int least, int most)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return least + (int)((seed >> 33) % (most - least + 1));
}

static void *device_memory(size_t size)
{
	CUdeviceptr memory;

	OK(cuMemAlloc_v2(&memory, size));
	return (void *)memory;
}

static void *host_memory(size_t size)
{
	void *memory = calloc(1, size);

	REQUIRE(memory);
	return memory;
}

static void *pool_allocate(void *data, size_t size, void *on)
{
	struct pool *pool = data;

	REQUIRE(on == stream);
	if (size > pool->budget - pool->held)
		return NULL;
	pool->held += size;
	pool->peak = MOST(pool->peak, pool->held);
	return device_memory(size);
}

static void pool_release(void *data, void *memory, size_t size, void *on)
{
	REQUIRE(on == stream);
	((struct pool *)data)->held -= size;
	OK(cuMemFree_v2((uintptr_t)memory));
}

static void start(void)
{
	start_cuda();
	OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	DNN(cudnnCreate(&handle));
	DNN(cudnnSetStream(handle, stream));
}

static int output_size(struct axis a)
{
	return (a.size + 2 * a.pad - (a.filter - 1) * a.dilation - 1) / a.stride + 1;
}

/* Small whole numbers, which half and TF32 hold exactly. */
static struct tensor tensor_create(cudnnDataType_t type, int n, int c, int h, int w, int largest)
{
	struct tensor t = {.shape = {n, c, h, w}, .count = (size_t)n * c * h * w};

	t.bytes = t.count * element_size(type);
	t.host = host_memory(t.bytes);
	t.device = device_memory(t.bytes);
	for (size_t i = 0; i < t.count; i++)
		element_set(type, t.host, i, between(-largest, largest));
	OK(cuMemcpyHtoD_v2((uintptr_t)t.device, t.host, t.bytes));
	return t;
}

static struct convolution convolution_create(struct problem p)
{
	struct convolution c = {.problem = p};
	const int *x = c.tensors[X].shape, *w = c.tensors[W].shape, *y = c.tensors[Y].shape;

	c.tensors[X] = tensor_create(p.type, p.batch, p.groups * p.inputs, p.rows.size,
				     p.columns.size, p.output == X ? 8 : 1);
	c.tensors[W] = tensor_create(p.type, p.groups * p.outputs, p.inputs, p.rows.filter,
				     p.columns.filter, p.output == W ? 8 : 1);
	c.tensors[Y] = tensor_create(p.type, p.batch, p.groups * p.outputs, output_size(p.rows),
				     output_size(p.columns), p.output == Y ? 8 : 1);
	/* The copies may be under way, and our stream does not wait for them. */
	OK(cuCtxSynchronize());
	element_set(scalar_type(p.type), &c.alpha, 0, p.alpha);
	element_set(scalar_type(p.type), &c.beta, 0, p.beta);
	DNN(cudnnCreateTensorDescriptor(&c.x));
	DNN(cudnnCreateFilterDescriptor(&c.w));
	DNN(cudnnCreateTensorDescriptor(&c.y));
	DNN(cudnnCreateConvolutionDescriptor(&c.descriptor));
	DNN(cudnnSetTensor4dDescriptor(c.x, CUDNN_TENSOR_NCHW, p.type, x[0], x[1], x[2], x[3]));
	DNN(cudnnSetFilter4dDescriptor(c.w, p.type, CUDNN_TENSOR_NCHW, w[0], w[1], w[2], w[3]));
	DNN(cudnnSetTensor4dDescriptor(c.y, CUDNN_TENSOR_NCHW, p.type, y[0], y[1], y[2], y[3]));
	DNN(cudnnSetConvolution2dDescriptor(c.descriptor, p.rows.pad, p.columns.pad, p.rows.stride,
					    p.columns.stride, p.rows.dilation, p.columns.dilation,
					    CUDNN_CROSS_CORRELATION, scalar_type(p.type)));
	DNN(cudnnSetConvolutionGroupCount(c.descriptor, p.groups));
	DNN(cudnnSetConvolutionMathType(c.descriptor, p.math));
	return c;
}

static void convolution_destroy(struct convolution *c)
{
	for (enum role role = X; role < ROLES; role++) {
		free(c->tensors[role].host);
		OK(cuMemFree_v2((uintptr_t)c->tensors[role].device));
	}
	DNN(cudnnDestroyTensorDescriptor(c->x));
	DNN(cudnnDestroyFilterDescriptor(c->w));
	DNN(cudnnDestroyTensorDescriptor(c->y));
	DNN(cudnnDestroyConvolutionDescriptor(c->descriptor));
}

/* With no pool, memory comes from the driver. Returns whether any algorithm is within the limit. */
static bool search(struct convolution *c, struct pool *pool)
{
	static const char letters[] = "xwy";
	struct culens_search_options own = {.size = sizeof(own),
					    .allocate = pool_allocate,
					    .release = pool_release,
					    .data = pool};
	const struct culens_search_options *options = pool ? &own : NULL;
	void *x = c->tensors[X].device, *w = c->tensors[W].device, *y = c->tensors[Y].device;
	const struct problem *p = &c->problem;
	cudnnMathType_t math;
	int rc;

	c->found = (struct culens_search_result){.size = sizeof(c->found)};
	if (p->output == Y)
		rc = culens_search_forward(handle, c->x, x, c->w, w, c->descriptor, &c->beta, c->y,
					   y, p->limit, options, &c->found);
	else if (p->output == X)
		rc = culens_search_backward_data(handle, c->w, w, c->y, y, c->descriptor, &c->beta,
						 c->x, x, p->limit, options, &c->found);
	else
		rc = culens_search_backward_filter(handle, c->x, x, c->y, y, c->descriptor,
						   &c->beta, c->w, w, p->limit, options, &c->found);
	printf("{\"pass\": \"%c\", \"type\": %d, \"beta\": %g, \"limit\": %zu, \"output\": %zu, "
	       "\"result\": %d, \"status\": %d, \"method\": %d, \"algorithm\": %d, "
	       "\"math\": %d, \"workspace\": %zu, \"peak\": %zu}\n",
	       letters[p->output], p->type, p->beta, p->limit, c->tensors[p->output].bytes, rc,
	       c->found.status, c->found.method, c->found.algorithm, c->found.math_type,
	       c->found.workspace_size, pool ? pool->peak : 0);
	REQUIRE(rc == 0 || rc == -ENOTSUP);
	REQUIRE(!pool || pool->held == 0);
	DNN(cudnnGetConvolutionMathType(c->descriptor, &math));
	REQUIRE(math == p->math);
	return rc == 0;
}

static void convolve(const struct convolution *c)
{
	void *x = c->tensors[X].device, *w = c->tensors[W].device, *y = c->tensors[Y].device;
	size_t size = c->found.workspace_size;
	void *workspace = size ? device_memory(size) : NULL;
	int algorithm = c->found.algorithm;

	DNN(cudnnSetConvolutionMathType(c->descriptor, c->found.math_type));
	if (c->problem.output == Y)
		DNN(cudnnConvolutionForward(handle, &c->alpha, c->x, x, c->w, w, c->descriptor,
					    algorithm, workspace, size, &c->beta, c->y, y));
	else if (c->problem.output == X)
		DNN(cudnnConvolutionBackwardData(handle, &c->alpha, c->w, w, c->y, y, c->descriptor,
						 algorithm, workspace, size, &c->beta, c->x, x));
	else
		DNN(cudnnConvolutionBackwardFilter(handle, &c->alpha, c->x, x, c->y, y,
						   c->descriptor, algorithm, workspace, size,
						   &c->beta, c->w, w));
	OK(cuStreamSynchronize(stream));
	if (workspace)
		OK(cuMemFree_v2((uintptr_t)workspace));
}

static void index_to_place(const struct tensor *t, size_t index, int place[4])
{
	for (int i = 3; i >= 0; index /= t->shape[i--])
		place[i] = (int)(index % t->shape[i]);
}

/* Each term joins an element of x, one of w and one of y. A pass adds two's product to the third.
 */
static void add_terms(const struct convolution *c, size_t y_index, double *sums)
{
	const struct problem *p = &c->problem;
	size_t taps = c->tensors[W].count / c->tensors[W].shape[0];
	int y[4], w[4];

	index_to_place(&c->tensors[Y], y_index, y);
	for (size_t w_index = y[1] * taps; w_index < (y[1] + 1) * taps; w_index++) {
		size_t at[ROLES] = {[W] = w_index, [Y] = y_index};
		int channel, row, column;
		double product = 1;

		index_to_place(&c->tensors[W], w_index, w);
		channel = y[1] / p->outputs * p->inputs + w[1];
		row = y[2] * p->rows.stride + w[2] * p->rows.dilation - p->rows.pad;
		column = y[3] * p->columns.stride + w[3] * p->columns.dilation - p->columns.pad;
		if (row < 0 || row >= p->rows.size || column < 0 || column >= p->columns.size)
			continue;
		at[X] = (y[0] * c->tensors[X].shape[1] + channel) * p->rows.size + row;
		at[X] = at[X] * p->columns.size + column;
		for (enum role role = X; role < ROLES; role++)
			if (role != p->output)
				product *= element_get(p->type, c->tensors[role].host, at[role]);
		sums[at[p->output]] += product;
	}
}

/*
 * Winograd and FFT round in a transformed space, with 11 bits for half and TF32, so the error goes
 * with the largest element. An output that a search had spoilt would be off by a quarter of that.
 */
static void compare(const struct convolution *c, const void *got)
{
	const struct problem *p = &c->problem;
	const struct tensor *out = &c->tensors[p->output];
	double *expected = host_memory(out->count * sizeof(double)), largest = 1, tolerance;

	for (size_t i = 0; i < c->tensors[Y].count; i++)
		add_terms(c, i, expected);
	for (size_t i = 0; i < out->count; i++) {
		expected[i] = p->alpha * expected[i] + p->beta * element_get(p->type, out->host, i);
		largest = MOST(largest, __builtin_fabs(expected[i]));
	}
	tolerance = largest * (p->type == CUDNN_DATA_DOUBLE ? 1e-9 : 0.05);
	for (size_t i = 0; i < out->count; i++) {
		double value = element_get(p->type, got, i);
		bool is_close = __builtin_fabs(value - expected[i]) <= tolerance;

		if (!is_close)
			fprintf(stderr, "element %zu is %g, not %g\n", i, value, expected[i]);
		REQUIRE(is_close);
	}
	free(expected);
}

static void check_first_call(const struct convolution *c)
{
	const struct tensor *out = &c->tensors[c->problem.output];
	void *got = host_memory(out->bytes);

	OK(cuCtxSynchronize());
	OK(cuMemcpyDtoH_v2(got, (uintptr_t)out->device, out->bytes));
	REQUIRE(c->problem.beta == 0 || memcmp(got, out->host, out->bytes) == 0);
	convolve(c);
	OK(cuMemcpyDtoH_v2(got, (uintptr_t)out->device, out->bytes));
	compare(c, got);
	free(got);
}

/* Returns the most that the search held of the pool. */
static size_t solve(struct problem problem, struct pool *pool)
{
	struct convolution c = convolution_create(problem);

	if (search(&c, pool))
		check_first_call(&c);
	convolution_destroy(&c);
	return pool ? pool->peak : 0;
}

static struct axis random_axis(void)
{
	struct axis a = {.filter = between(1, 4)};

	a.stride = between(1, 2);
	a.dilation = between(1, 2);
	a.pad = between(0, a.filter / 2);
	a.size = (a.filter - 1) * a.dilation + between(2, 9);
	return a;
}

/* Every pass with every type, with beta 0 and without, three times over. */
static void random_problems(long number)
{
	static const double scalars[] = {1, -1, 0.5, 2};
	static const cudnnMathType_t other_math[] = {
		[CUDNN_DATA_FLOAT] = CUDNN_FMA_MATH, [CUDNN_DATA_HALF] = CUDNN_TENSOR_OP_MATH};

	start();
	seed = number;
	for (int i = 0; i < 54; i++) {
		struct problem p = {.output = i % 3, .type = i / 3 % 3};

		p.math = between(0, 1) ? other_math[p.type] : CUDNN_DEFAULT_MATH;
		p.batch = between(1, 3);
		p.groups = between(1, 3);
		p.inputs = between(1, 8);
		p.outputs = between(1, 8);
		p.rows = random_axis();
		p.columns = random_axis();
		p.alpha = scalars[between(0, 3)];
		p.beta = i / 9 % 2 ? scalars[between(0, 3)] : 0;
		p.limit = between(0, 1) ? SIZE_MAX : 16 * MIB;
		solve(p, NULL);
	}
}

/* The commonest layer, for which cuDNN has algorithms with many sizes of workspace. */
static struct problem layer(enum role output, double beta)
{
	struct axis axis = {.size = 14, .filter = 3, .pad = 1, .stride = 1, .dilation = 1};

	return (struct problem){.output = output,
				.type = CUDNN_DATA_FLOAT,
				.batch = 2,
				.groups = 1,
				.inputs = 8,
				.outputs = 16,
				.rows = axis,
				.columns = axis,
				.alpha = 1,
				.beta = beta,
				.limit = 256 * MIB};
}

/* A first search shows the workspace, and lets cuDNN load what it keeps. Two are then marked. */
static void marked(long output)
{
	start();
	solve(layer(output, 1), &(struct pool){.budget = SIZE_MAX});
	for (int beta = 0; beta <= 1; beta++) {
		struct convolution c = convolution_create(layer(output, beta));

		OK(cuProfilerStart());
		REQUIRE(search(&c, NULL));
		OK(cuProfilerStop());
		convolution_destroy(&c);
	}
}

/* Each limit is a byte less than the last search took. */
static void limits(long output)
{
	struct problem problem = layer(output, 0);
	size_t peak;

	start();
	while ((peak = solve(problem, &(struct pool){.budget = SIZE_MAX})) && peak <= problem.limit)
		problem.limit = peak - 1;
}

/* Likewise each budget, until there is no room even for the scratch. */
static void budgets(long output)
{
	size_t peak = SIZE_MAX;

	start();
	while (peak)
		peak = solve(layer(output, 1), &(struct pool){.budget = peak - 1});
}

static size_t free_memory(void)
{
	size_t available, total;

	OK(cuMemGetInfo_v2(&available, &total));
	return available;
}

/* On a GPU the first try also loads cuDNN's kernels. The scratch is too big to hide. */
static void returns_memory(long tries)
{
	struct problem problem = layer(Y, 1);
	struct convolution c;
	bool same = false;

	start();
	problem.inputs = 1;
	problem.rows = problem.columns = (struct axis){192, 1, 0, 1, 1};
	c = convolution_create(problem);
	while (!same && tries--) {
		size_t before = free_memory();

		REQUIRE(search(&c, NULL));
		same = free_memory() == before;
	}
	REQUIRE(same);
	convolution_destroy(&c);
}

/* Takes the whole device, so it is not for a GPU that is shared. */
static void full_device(long beta)
{
	struct convolution c;
	CUdeviceptr ballast[256];
	size_t count = 0;

	start();
	solve(layer(Y, beta), NULL);
	c = convolution_create(layer(Y, beta));
	for (size_t size = 1UL << 37; size; size /= 2)
		while (count < ARRAY_SIZE(ballast) && !cuMemAlloc_v2(&ballast[count], size))
			count++;
	REQUIRE(search(&c, NULL));
	while (count)
		OK(cuMemFree_v2(ballast[--count]));
	check_first_call(&c);
	convolution_destroy(&c);
}

static void capture(long output)
{
	struct convolution c;
	size_t nodes = 1;
	CUgraph graph;

	start();
	c = convolution_create(layer(output, 1));
	OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	REQUIRE(search(&c, &(struct pool){.budget = SIZE_MAX}));
	REQUIRE(search(&c, NULL));
	OK(cuStreamEndCapture(stream, &graph));
	OK(cuGraphGetNodes(graph, NULL, &nodes));
	REQUIRE(nodes == 0);
	OK(cuGraphDestroy(graph));
	check_first_call(&c);
	convolution_destroy(&c);
}

static const struct scenario scenarios[] = {
	{"random", random_problems}, {"marked", marked},	  {"limits", limits},
	{"budgets", budgets},	     {"returns", returns_memory}, {"full", full_device},
	{"capture", capture},
};

SCENARIO_MAIN(scenarios)
