/*
 * Searches for an algorithm, and what may follow them.
 * Usage: convolutions SCENARIO [forward|data|filter|fused] [float|half|double] [NUMBER]
 *
 * Inputs are all 1 and filters 1x1, so each convolution adds 1 to each element of its output, and
 * a search leaves 1 there. Where a scenario prints a 2 for an output that began as 0, the search's
 * leavings went into the result.
 */
#include "tests/programs/convolutions.h"

#include <pthread.h>
#include <stdbool.h>

#include "base/clock.h"

#define SIDE 16
#define CHANNEL_SIZE 5000
#define MAX_RESULTS 16
#define NEARLY_FULL (2 * MIB)

/* clear(to, size) zeroes that many bytes, on one thread. */
#define CLEAR_PTX                                                                                  \
	PTX_HEADER("7.0")                                                                          \
	".entry clear(.param .u64 to, .param .u64 size) {\n"                                       \
	" .reg .b64 p, stop; .reg .b16 zero; .reg .pred more;\n"                                   \
	" ld.param.u64 p, [to]; ld.param.u64 stop, [size]; cvta.to.global.u64 p, p;\n"             \
	" add.u64 stop, stop, p; mov.b16 zero, 0;\n"                                               \
	"again: st.global.u8 [p], zero; add.u64 p, p, 1; setp.lt.u64 more, p, stop;\n"             \
	" @more bra again; ret; }\n"

static enum {
	FORWARD,
	DATA,
	FILTER,
	FUSED
} pass;
static cudnnDataType_t type = CUDNN_DATA_FLOAT;

static CUcontext context;
static cudnnHandle_t handle;
static cudnnTensorDescriptor_t x_desc, y_desc, bias_desc;
static cudnnFilterDescriptor_t w_desc;
static cudnnConvolutionDescriptor_t convolution;
static cudnnActivationDescriptor_t activation;
static CUdeviceptr first_input, second_input, bias, workspace;
static size_t count, bytes; /* Of the output. */

/* The algorithms that worked in the last search, the fastest first. */
static struct choice {
	int algorithm;
	cudnnMathType_t math;
} choices[MAX_RESULTS];
static int choice_count;

void fill(CUdeviceptr buffer, cudnnDataType_t of, size_t length, double value)
{
	void *host = malloc(length * element_size(of));

	REQUIRE(host);
	for (size_t i = 0; i < length; i++)
		element_set(of, host, i, value);
	OK(cuMemcpyHtoD_v2(buffer, host, length * element_size(of)));
	OK(cuCtxSynchronize());
	free(host);
}

CUdeviceptr filled(cudnnDataType_t of, size_t length, double value)
{
	CUdeviceptr buffer;

	OK(cuMemAlloc_v2(&buffer, length * element_size(of)));
	fill(buffer, of, length, value);
	return buffer;
}

double element_at(CUdeviceptr buffer, cudnnDataType_t of, size_t index)
{
	double host = 0;

	OK(cuCtxSynchronize());
	OK(cuMemcpyDtoH_v2(&host, buffer + index * element_size(of), element_size(of)));
	return element_get(of, &host, 0);
}

static bool on_stand_in(void)
{
	char name[64];

	OK(cuDeviceGetName(name, sizeof(name), 0));
	return !strcmp(name, "culens stand-in");
}

static cudnnTensorDescriptor_t tensor(int n, int c, int w)
{
	cudnnTensorDescriptor_t made;

	CHECK(cudnnCreateTensorDescriptor(&made));
	CHECK(cudnnSetTensor4dDescriptor(made, CUDNN_TENSOR_NCHW, type, n, c, 1, w));
	return made;
}

/* Sets up a convolution whose output, in the chosen pass, has that many rows and columns. */
static void start(int rows, int columns)
{
	bool filter = pass == FILTER;

	context = start_cuda();
	CHECK(cudnnCreate(&handle));
	count = (size_t)rows * columns;
	bytes = count * element_size(type);
	x_desc = filter ? tensor(1, columns, 1) : tensor(rows, 1, columns);
	y_desc = filter ? tensor(1, rows, 1) : tensor(rows, 1, columns);
	bias_desc = tensor(1, 1, 1);
	CHECK(cudnnCreateFilterDescriptor(&w_desc));
	CHECK(cudnnSetFilter4dDescriptor(w_desc, type, CUDNN_TENSOR_NCHW, filter ? rows : 1,
					 filter ? columns : 1, 1, 1));
	CHECK(cudnnCreateConvolutionDescriptor(&convolution));
	CHECK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1,
					      CUDNN_CROSS_CORRELATION, scalar_type(type)));
	CHECK(cudnnCreateActivationDescriptor(&activation));
	CHECK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU,
					   CUDNN_NOT_PROPAGATE_NAN, 0));
	first_input = filled(type, filter ? (size_t)columns : pass == DATA ? 1 : count, 1);
	second_input = filled(type, filter ? (size_t)rows : pass == DATA ? count : 1, 1);
	bias = filled(type, 1, 0);
	OK(cuMemAlloc_v2(&workspace, WORKSPACE_SIZE));
}

static void keep(cudnnStatus_t status, int algorithm, cudnnMathType_t math)
{
	if (status == CUDNN_STATUS_SUCCESS)
		choices[choice_count++] = (struct choice){algorithm, math};
}

static NEVER_INLINE void search(CUdeviceptr output)
{
	void *a = (void *)first_input, *b = (void *)second_input, *out = (void *)output;
	int found = 0;

	choice_count = 0;
	if (pass == DATA) {
		cudnnConvolutionBwdDataAlgoPerf_t results[MAX_RESULTS];

		CHECK(cudnnFindConvolutionBackwardDataAlgorithmEx( // site: search
			handle, w_desc, a, y_desc, b, convolution, x_desc, out,
			CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, &found, results, (void *)workspace,
			WORKSPACE_SIZE));
		for (int i = 0; i < found; i++)
			keep(results[i].status, results[i].algo, results[i].mathType);
	} else if (pass == FILTER) {
		cudnnConvolutionBwdFilterAlgoPerf_t results[MAX_RESULTS];

		CHECK(cudnnFindConvolutionBackwardFilterAlgorithmEx( // site: search
			handle, x_desc, a, y_desc, b, convolution, w_desc, out,
			CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, &found, results, (void *)workspace,
			WORKSPACE_SIZE));
		for (int i = 0; i < found; i++)
			keep(results[i].status, results[i].algo, results[i].mathType);
	} else {
		cudnnConvolutionFwdAlgoPerf_t results[MAX_RESULTS];

		CHECK(cudnnFindConvolutionForwardAlgorithmEx( // site: search
			handle, x_desc, a, w_desc, b, convolution, y_desc, out,
			CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &found, results, (void *)workspace,
			WORKSPACE_SIZE));
		for (int i = 0; i < found; i++)
			keep(results[i].status, results[i].algo, results[i].mathType);
	}
	REQUIRE(choice_count > 0);
}

/* Only the fused call has a z apart from its output. Not every algorithm can be fused. */
static NEVER_INLINE void convolve_with(struct choice choice, double factor, CUdeviceptr z,
				       CUdeviceptr output)
{
	void *a = (void *)first_input, *b = (void *)second_input, *out = (void *)output;
	double alpha = 0, beta = 0;

	element_set(scalar_type(type), &alpha, 0, 1);
	element_set(scalar_type(type), &beta, 0, factor);
	if (pass != FUSED)
		CHECK(cudnnSetConvolutionMathType(convolution, choice.math));
	if (pass == FORWARD)
		CHECK(cudnnConvolutionForward( // site: convolution
			handle, &alpha, x_desc, a, w_desc, b, convolution, choice.algorithm,
			(void *)workspace, WORKSPACE_SIZE, &beta, y_desc, out));
	else if (pass == DATA)
		CHECK(cudnnConvolutionBackwardData( // site: convolution
			handle, &alpha, w_desc, a, y_desc, b, convolution, choice.algorithm,
			(void *)workspace, WORKSPACE_SIZE, &beta, x_desc, out));
	else if (pass == FILTER)
		CHECK(cudnnConvolutionBackwardFilter( // site: convolution
			handle, &alpha, x_desc, a, y_desc, b, convolution, choice.algorithm,
			(void *)workspace, WORKSPACE_SIZE, &beta, w_desc, out));
	else
		CHECK(cudnnConvolutionBiasActivationForward( // site: convolution
			handle, &alpha, x_desc, a, w_desc, b, convolution,
			CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, (void *)workspace,
			WORKSPACE_SIZE, &beta, y_desc, (void *)z, bias_desc, (void *)bias,
			activation, y_desc, out));
}

static void accumulate(CUdeviceptr output)
{
	convolve_with(choices[0], 1, output, output);
}

static void zero(CUdeviceptr buffer, size_t size)
{
	OK(cuMemsetD8_v2(buffer, 0, size));
}

/* Three digits, because some algorithms are not exact. */
static void print_two(double first, double second)
{
	printf("%.3g %.3g\n", first, second);
}

/* Prints the output's first and last elements. */
static void accumulate_and_print(CUdeviceptr output)
{
	accumulate(output);
	print_two(element_at(output, type, 0), element_at(output, type, count - 1));
}

/* Prints the last element of the first result, and of the one after z has been zeroed. */
static void convolve_twice(CUdeviceptr z, CUdeviceptr output)
{
	double first;

	convolve_with(choices[0], 1, z, output);
	first = element_at(output, type, count - 1);
	zero(z, bytes);
	convolve_with(choices[0], 1, z, output);
	print_two(first, element_at(output, type, count - 1));
}

/* How most scenarios begin. */
static CUdeviceptr start_and_search(int side)
{
	CUdeviceptr output;

	start(side, side);
	output = filled(type, count, 0);
	search(output);
	return output;
}

static void clobber(void)
{
	CUdeviceptr output = start_and_search(1);

	convolve_twice(output, output);
}

static void clobber_z(void)
{
	CUdeviceptr z;

	pass = FUSED;
	z = start_and_search(1);
	convolve_twice(z, filled(type, count, 0));
}

static void overlap(void)
{
	CUdeviceptr buffer;

	start(SIDE, SIDE);
	buffer = filled(type, 2 * count, 0);
	search(buffer);
	accumulate_and_print(buffer + bytes / 2);
}

static void rewritten_partly(void)
{
	CUdeviceptr output = start_and_search(SIDE);

	zero(output + bytes / 2, bytes / 2);
	accumulate_and_print(output);
}

static void beta_zero(void)
{
	CUdeviceptr output = start_and_search(SIDE);
	double first;

	convolve_with(choices[0], 0, output, output);
	first = element_at(output, type, 0);
	accumulate(output);
	print_two(first, element_at(output, type, 0));
}

static void own_buffer(void)
{
	CUdeviceptr output;

	start(SIDE, SIDE);
	output = filled(type, count, 0);
	search(filled(type, count, 0));
	accumulate_and_print(output);
}

static void memset_between(void)
{
	CUdeviceptr output = start_and_search(SIDE);

	zero(output, bytes);
	accumulate_and_print(output);
}

static void two_halves(void)
{
	CUdeviceptr output = start_and_search(SIDE);

	zero(output + bytes / 2, bytes / 2);
	zero(output, bytes / 2);
	accumulate_and_print(output);
}

static void copy(void)
{
	CUdeviceptr output = start_and_search(SIDE), zeros = filled(type, count, 0);
	size_t row = bytes / SIDE;

	fill(output, type, count, 0);
	accumulate_and_print(output);

	search(output);
	OK(cuMemcpyDtoD_v2(output, zeros, bytes));
	accumulate_and_print(output);

	search(output);
	OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){
		.src = {.memory_type = CU_MEMORYTYPE_DEVICE, .device = zeros, .pitch = row},
		.dst = {.memory_type = CU_MEMORYTYPE_DEVICE, .device = output, .pitch = row},
		.WidthInBytes = row,
		.Height = SIDE,
	}));
	accumulate_and_print(output);
}

static void set_tensor(void)
{
	CUdeviceptr output = start_and_search(SIDE);
	double zero_of_any_type = 0;

	CHECK(cudnnSetTensor(handle, tensor(SIDE, 1, SIDE), (void *)output, &zero_of_any_type));
	accumulate_and_print(output);
}

/* Nothing writes to the new block, so that only the free excuses it. Its sums mean nothing. */
static void freed(void)
{
	CUdeviceptr old = start_and_search(SIDE), output;

	OK(cuMemFree_v2(old));
	OK(cuMemAlloc_v2(&output, bytes));
	accumulate(output);
	OK(cuCtxSynchronize());
	puts(output == old ? "same address" : "another address");
}

static void adjacent(void)
{
	CUdeviceptr buffer;

	start(SIDE, SIDE);
	buffer = filled(type, 3 * count, 0);
	search(buffer + bytes);
	accumulate_and_print(buffer);
	accumulate_and_print(buffer + 2 * bytes);
}

static void clear_by_kernel(CUdeviceptr buffer, size_t size)
{
	CUfunction clear;
	CUmodule module;

	OK(cuModuleLoadData(&module, CLEAR_PTX));
	OK(cuModuleGetFunction(&clear, module, "clear"));
	OK(launch_one(clear, NULL, (void *[]){&buffer, &size})); /* site: kernel */
	/* The stand-in runs no kernel. A store from here is as unseen by a tracer as a kernel's. */
	if (on_stand_in())
		memset((void *)buffer, 0, size);
}

static void kernel(void)
{
	CUdeviceptr output = start_and_search(SIDE);

	clear_by_kernel(output, bytes);
	accumulate_and_print(output);
}

/* One kernel clears all the gradients, which lie side by side inside a pool's block. */
static void kernel_in_pool(void)
{
	CUdeviceptr gradients;

	start(SIDE, SIDE);
	gradients = filled(type, 8 * count, 0) + bytes;
	search(gradients + bytes);
	clear_by_kernel(gradients, 3 * bytes);
	accumulate_and_print(gradients + bytes);
}

static void other_kernel(void)
{
	CUdeviceptr output = start_and_search(SIDE);

	clear_by_kernel(filled(type, count, 0), bytes);
	accumulate_and_print(output);
}

/* Exact in a half, and never what a search leaves. */
static double pattern(size_t index)
{
	return (double)(2 + (index + index / 1021) % 251);
}

static void dawdle(void *unused)
{
	(void)unused;
	clock_sleep(300 * MILLISECOND);
}

static void stream(void)
{
	CUdeviceptr output;
	CUstream queue;
	size_t wrong = 0;
	void *host;

	start(1024, 2048);
	output = filled(type, count, 0);
	OK(cuMemAllocHost_v2(&host, bytes));
	for (size_t i = 0; i < count; i++)
		element_set(type, host, i, pattern(i));
	OK(cuStreamCreate(&queue, CU_STREAM_NON_BLOCKING));
	CHECK(cudnnSetStream(handle, queue));

	OK(cuLaunchHostFunc(queue, dawdle, NULL));
	OK(cuMemcpyHtoDAsync_v2(output, host, bytes, queue));
	search(output);
	accumulate(output);
	OK(cuMemcpyDtoHAsync_v2(host, output, bytes, queue));
	OK(cuStreamSynchronize(queue));

	for (size_t i = 0; i < count; i++)
		wrong += !(__builtin_fabs(element_get(type, host, i) - pattern(i) - 1) < 0.25);
	if (wrong)
		printf("wrong in %zu of %zu\n", wrong, count);
	else
		puts("right");
}

static size_t available(void)
{
	size_t left, total;

	OK(cuMemGetInfo_v2(&left, &total));
	return left;
}

/* Returns how many blocks it took. A GPU may refuse the last few MiB that it says are free. */
static size_t fill_the_device(CUdeviceptr *blocks, size_t room)
{
	size_t taken = 0, size = 64 * KIB * MIB, left;

	while (taken < room && size >= 64 * KIB && (left = available()) >= NEARLY_FULL) {
		while (size > left - NEARLY_FULL / 2)
			size /= 2;
		if (cuMemAlloc_v2(&blocks[taken], size) == CUDA_SUCCESS)
			taken++;
		else
			size /= 2;
	}
	return taken;
}

static void full(void)
{
	CUdeviceptr output, scratch, blocks[256];
	size_t taken, before, after;

	OK(cuInit(0));
	start(on_stand_in() ? 512 : 4096, 16 * KIB / element_size(type));
	output = filled(type, count, 0);
	scratch = filled(type, count, 0);

	/* Loading a kernel takes memory, and any of the algorithms may win the next search. */
	search(scratch);
	zero(scratch, bytes);
	for (int i = 0; i < (on_stand_in() ? 1 : choice_count); i++)
		convolve_with(choices[i], 1, scratch, scratch);
	OK(cuCtxSynchronize());

	taken = fill_the_device(blocks, ARRAY_SIZE(blocks));
	before = available();
	search(output);
	after = available();
	convolve_twice(output, output);
	printf("free %zu %zu\n", before, after);
	while (taken)
		OK(cuMemFree_v2(blocks[--taken]));
}

/* The output is every other row of a buffer of 5s. The last number printed is from a gap. */
static void strided(void)
{
	CUdeviceptr buffer;

	REQUIRE(pass != FILTER);
	start(SIDE, SIDE);
	CHECK(cudnnSetTensor4dDescriptorEx(pass == DATA ? x_desc : y_desc, type, SIDE, 1, 1, SIDE,
					   2 * SIDE, SIDE, SIDE, 1));
	buffer = filled(type, 2 * count, 5);
	search(buffer);
	accumulate(buffer);
	printf("%.3g %.3g %.3g\n", element_at(buffer, type, 0),
	       element_at(buffer, type, 2 * count - SIDE - 1), element_at(buffer, type, SIDE));
}

/* One channel of three in NHWC, with more runs than the model lists. Returns the middle one. */
static CUdeviceptr search_a_channel(void)
{
	CUdeviceptr middle;

	start(2, CHANNEL_SIZE);
	CHECK(cudnnSetTensor4dDescriptorEx(y_desc, type, 2, 1, 1, CHANNEL_SIZE, 3 * CHANNEL_SIZE, 1,
					   3 * CHANNEL_SIZE, 3));
	middle = filled(type, 3 * count, 0) + element_size(type);
	search(middle);
	return middle;
}

static void other_channels(void)
{
	CUdeviceptr middle = search_a_channel();

	convolve_with(choices[0], 0, 0, middle - element_size(type));
	convolve_with(choices[0], 0, 0, middle + element_size(type));
	accumulate(middle);
	print_two(element_at(middle, type, 0), element_at(middle, type, 3 * (count - 1)));
}

static void channel_by_image(void)
{
	CUdeviceptr middle = search_a_channel();
	cudnnTensorDescriptor_t image = tensor(1, 1, 1);
	double zero_of_any_type = 0;

	CHECK(cudnnSetTensor4dDescriptorEx(image, type, 1, 1, 1, CHANNEL_SIZE, 3 * CHANNEL_SIZE, 1,
					   3 * CHANNEL_SIZE, 3));
	for (size_t i = 0; i < 2; i++)
		CHECK(cudnnSetTensor(handle, image, (void *)(middle + i * 3 * bytes / 2),
				     &zero_of_any_type));
	accumulate(middle);
	print_two(element_at(middle, type, 0), element_at(middle, type, 3 * (count - 1)));
}

/* The handle is made during the capture, and never given its stream. */
static void missed(void)
{
	CUdeviceptr output;
	CUstream queue;
	CUgraph graph;

	start(SIDE, SIDE);
	output = filled(type, count, 0);
	OK(cuStreamCreate(&queue, CU_STREAM_NON_BLOCKING));
	OK(cuStreamBeginCapture_v2(queue, CU_STREAM_CAPTURE_MODE_RELAXED));
	CHECK(cudnnCreate(&handle));
	accumulate(output);
	OK(cuStreamEndCapture(queue, &graph));
}

/* The first convolution loads the kernel, which a capture may not do. */
static void captured(void)
{
	CUdeviceptr output = start_and_search(SIDE);
	CUgraphExec executable;
	CUstream queue;
	CUgraph graph;

	OK(cuStreamCreate(&queue, CU_STREAM_NON_BLOCKING));
	CHECK(cudnnSetStream(handle, queue));
	accumulate(filled(type, count, 0));
	OK(cuStreamBeginCapture_v2(queue, CU_STREAM_CAPTURE_MODE_GLOBAL));
	accumulate(output);
	OK(cuStreamEndCapture(queue, &graph));
	OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	OK(cuMemsetD8Async(output, 0, bytes, queue));
	OK(cuGraphLaunch(executable, queue));
	OK(cuStreamSynchronize(queue));
}

static void *search_on_thread(void *output)
{
	OK(cuCtxSetCurrent(context));
	search((uintptr_t)output);
	return NULL;
}

static void threads(void)
{
	CUdeviceptr output;
	pthread_t thread;

	start(1, 1);
	output = filled(type, count, 0);
	REQUIRE(!pthread_create(&thread, NULL, search_on_thread, (void *)output));
	REQUIRE(!pthread_join(thread, NULL));
	convolve_twice(output, output);
}

static const struct {
	const char *name;
	void (*run)(void);
	void (*run_with)(long number);
} scenarios[] = {
	{"clobber", .run = clobber},
	{"clobber-z", .run = clobber_z},
	{"overlap", .run = overlap},
	{"rewritten-partly", .run = rewritten_partly},
	{"beta-zero", .run = beta_zero},
	{"own-buffer", .run = own_buffer},
	{"memset", .run = memset_between},
	{"two-halves", .run = two_halves},
	{"copy", .run = copy},
	{"set-tensor", .run = set_tensor},
	{"freed", .run = freed},
	{"adjacent", .run = adjacent},
	{"kernel", .run = kernel},
	{"kernel-in-pool", .run = kernel_in_pool},
	{"other-kernel", .run = other_kernel},
	{"stream", .run = stream},
	{"full", .run = full},
	{"strided", .run = strided},
	{"other-channels", .run = other_channels},
	{"channel-by-image", .run = channel_by_image},
	{"captured", .run = captured},
	{"missed", .run = missed},
	{"threads", .run = threads},
	{"plans", .run = plans},
	{"plans-beta-zero", .run = plans_beta_zero},
	{"plans-rewritten", .run = plans_rewritten},
	{"plans-in-rounds", .run = plans_in_rounds},
	{"plans-on-scratch", .run = plans_on_scratch},
	{"one-plan-repeated", .run = one_plan_repeated},
	{"plans-accumulate", .run = plans_accumulate},
	{"leak-handles", .run_with = leak_handles},
	{"leak-descriptors", .run_with = leak_descriptors},
	{"tidy", .run_with = tidy},
	{"log-queue", .run_with = log_queue},
	{"log-queue-while-loading", .run_with = log_queue_while_loading},
	{"log-count", .run_with = log_count},
	{"log-none", .run = log_none},
	{"bad-calls", .run_with = bad_calls},
};

static bool take_word(const char *word, long *number)
{
	static const char *const passes[] = {"forward", "data", "filter", "fused"};
	static const char *const types[] = {
		[CUDNN_DATA_FLOAT] = "float",
		[CUDNN_DATA_DOUBLE] = "double",
		[CUDNN_DATA_HALF] = "half",
	};
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(passes); i++) {
		if (!strcmp(word, passes[i])) {
			pass = i;
			return true;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (!strcmp(word, types[i])) {
			type = i;
			return true;
		}
	}
	*number = strtol(word, &end, 0);
	return !*end;
}

int main(int word_count, char **words)
{
	long number = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 2; i < word_count; i++)
		REQUIRE(take_word(words[i], &number));
	for (size_t i = 0; word_count > 1 && i < ARRAY_SIZE(scenarios); i++) {
		if (strcmp(scenarios[i].name, words[1]) != 0)
			continue;
		if (scenarios[i].run)
			scenarios[i].run();
		else
			scenarios[i].run_with(number);
		return 0;
	}
	fputs("no such scenario\n", stderr);
	return 98;
}
