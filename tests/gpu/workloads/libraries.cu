// cuBLAS, cuBLASLt and NCCL. Build with: nvcc -g -arch=native -lcublas -lcublasLt -lnccl
// Inputs are small integers, so every sum is exact and each run prints the same.
// Tests find the line that a finding should name by the `site` comment at its end.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <nccl.h>
#include <unistd.h>
#include <vector>

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),    \
			exit(99)))
#define OK(call) check((int)(call), #call, __LINE__)

constexpr int N = 32, AREA = N * N, BATCH = 2;
constexpr size_t WORKSPACE_SIZE = 4 << 20;
constexpr cublasOperation_t PLAIN = CUBLAS_OP_N;
constexpr float ALPHA = 1.5F, BETA = 0.25F;

static void check(int status, const char *call, int line)
{
	if (!status)
		return;
	fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, line, call, status);
	exit(99);
}

template <class T> class Buffer
{
      public:
	explicit Buffer(const std::vector<T> &values) : count(values.size())
	{
		OK(cudaMalloc(&data, count * sizeof(T)));
		OK(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
	}
	Buffer(const Buffer &) = delete;
	~Buffer()
	{
		OK(cudaFree(data));
	}
	operator T *() const
	{
		return data;
	}
	std::vector<T> read() const
	{
		std::vector<T> values(count);

		OK(cudaDeviceSynchronize());
		OK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
		return values;
	}

	T *data;

      private:
	size_t count;
};

template <class T> static std::vector<T> pattern(int period, int count = AREA)
{
	std::vector<T> values;

	for (int i = 0; i < count; i++)
		values.push_back(T(float(i % period)));
	return values;
}

// Weighted, so that the order of the elements counts.
template <class T> static void print(const char *name, const Buffer<T> &buffer)
{
	double sum = 0;
	int index = 0;

	for (T value : buffer.read())
		sum += double(value) * (index++ % 7 + 1);
	printf("%s %.2f\n", name, sum);
}

template <class T> struct Matrices {
	explicit Matrices(int count = AREA)
	    : a(pattern<T>(3, count)), b(pattern<T>(5, count)), c(pattern<T>(7, count))
	{
	}
	Buffer<T> a, b, c;
};

static cublasStatus_t sgemm(cublasHandle_t blas, const Matrices<float> &m, const float *alpha,
			    const float *beta, int rows = N)
{
	return cublasSgemm( // site: sgemm
		blas, PLAIN, PLAIN, rows, N, N, alpha, m.a, N, m.b, N, beta, m.c, N);
}

static void products_of_each_type(cublasHandle_t blas)
{
	cuDoubleComplex complex_alpha = {ALPHA, -2}, complex_beta = {BETA, 0.5};
	__half half_alpha = ALPHA, half_beta = BETA;
	double double_alpha = ALPHA, double_beta = BETA;
	Matrices<double> pairs(2 * AREA), doubles;
	Matrices<__half> halves;
	Matrices<float> floats;

	OK(cublasZgemm(blas, PLAIN, PLAIN, N, N, N, &complex_alpha, (cuDoubleComplex *)pairs.a.data,
		       N, (cuDoubleComplex *)pairs.b.data, N, &complex_beta,
		       (cuDoubleComplex *)pairs.c.data, N));
	print("zgemm", pairs.c);
	OK(cublasHgemm(blas, PLAIN, PLAIN, N, N, N, &half_alpha, halves.a, N, halves.b, N,
		       &half_beta, halves.c, N));
	print("hgemm", halves.c);
	OK(cublasGemmEx(blas, PLAIN, PLAIN, N, N, N, &ALPHA, floats.a, CUDA_R_32F, N, floats.b,
			CUDA_R_32F, N, &BETA, floats.c, CUDA_R_32F, N, CUBLAS_COMPUTE_32F,
			CUBLAS_GEMM_DEFAULT));
	print("gemm-ex-float", floats.c);
	OK(cublasGemmEx(blas, PLAIN, PLAIN, N, N, N, &double_alpha, doubles.a, CUDA_R_64F, N,
			doubles.b, CUDA_R_64F, N, &double_beta, doubles.c, CUDA_R_64F, N,
			CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
	print("gemm-ex-double", doubles.c);
}

static void batched_product(cublasHandle_t blas)
{
	Matrices<float> m(BATCH * AREA);
	Buffer<float *> a({m.a.data, m.a.data + AREA}), b({m.b.data, m.b.data + AREA}),
		c({m.c.data, m.c.data + AREA});

	OK(cublasSgemmBatched(blas, PLAIN, PLAIN, N, N, N, &ALPHA, a.data, N, b.data, N, &BETA,
			      c.data, N, BATCH));
	print("sgemm-batched", m.c);
}

static void scalars_on_the_host(cublasHandle_t blas)
{
	Matrices<float> m;
	float dot;
	int largest;

	OK(sgemm(blas, m, &ALPHA, &BETA));
	print("sgemm-host", m.c);
	OK(cublasSdot(blas, AREA, m.a, 1, m.b, 1, &dot));
	OK(cublasIsamax(blas, AREA, m.b, 1, &largest));
	printf("sdot-host %.2f\nisamax-host %d\n", dot, largest);
	OK(cublasSaxpy_64(blas, AREA, &ALPHA, m.a, 1, m.b, 1));
	print("saxpy-64", m.b);
}

static void scalars_on_the_device(cublasHandle_t blas)
{
	Matrices<float> m;
	Buffer<float> factors({ALPHA, BETA}), dot(std::vector<float>(1));
	Buffer<int> largest(std::vector<int>(1));

	OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
	OK(sgemm(blas, m, factors.data, factors.data + 1));
	print("sgemm-device", m.c);
	OK(cublasSdot(blas, AREA, m.a, 1, m.b, 1, dot));
	OK(cublasIsamax(blas, AREA, m.b, 1, largest));
	printf("sdot-device %.2f\nisamax-device %d\n", dot.read()[0], largest.read()[0]);
	OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
}

static void blas(long)
{
	Matrices<float> m;
	cublasHandle_t handle;

	OK(cublasCreate(&handle));
	scalars_on_the_host(handle);
	scalars_on_the_device(handle);
	products_of_each_type(handle);
	batched_product(handle);
	printf("refused %d\n", sgemm(handle, m, &ALPHA, &BETA, -1));
	OK(cublasDestroy(handle));
}

struct Product {
	cublasLtHandle_t handle;
	cublasLtMatmulDesc_t operation;
	cublasLtMatrixLayout_t layout;
	cublasLtMatmulPreference_t preference;
	cublasLtMatmulHeuristicResult_t best;
};

static Product product_create(cublasLtPointerMode_t mode)
{
	cublasComputeType_t type = CUBLAS_COMPUTE_32F;
	uint64_t limit = WORKSPACE_SIZE;
	int found = 0;
	Product p;

	OK(cublasLtCreate(&p.handle));					// site: lt-handle
	OK(cublasLtMatmulDescCreate(&p.operation, type, CUDA_R_32F));	// site: lt-operation
	OK(cublasLtMatrixLayoutCreate(&p.layout, CUDA_R_32F, N, N, N)); // site: lt-layout
	OK(cublasLtMatmulPreferenceCreate(&p.preference));		// site: lt-preference
	OK(cublasLtMatmulDescSetAttribute(p.operation, CUBLASLT_MATMUL_DESC_POINTER_MODE, &mode,
					  sizeof(mode)));
	OK(cublasLtMatmulPreferenceSetAttribute(
		p.preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &limit, sizeof(limit)));
	OK(cublasLtMatmulAlgoGetHeuristic(p.handle, p.operation, p.layout, p.layout, p.layout,
					  p.layout, p.preference, 1, &p.best, &found));
	REQUIRE(found == 1);
	return p;
}

static void product_destroy(const Product &p)
{
	OK(cublasLtMatmulPreferenceDestroy(p.preference));
	OK(cublasLtMatrixLayoutDestroy(p.layout));
	OK(cublasLtMatmulDescDestroy(p.operation));
	OK(cublasLtDestroy(p.handle));
}

static cublasStatus_t matmul(const Product &p, const Matrices<float> &m, const float *alpha,
			     const float *beta, void *workspace, cublasLtMatrixLayout_t a_layout)
{
	return cublasLtMatmul( // site: matmul
		p.handle, p.operation, alpha, m.a, a_layout, m.b, p.layout, beta, m.c, p.layout,
		m.c, p.layout, &p.best.algo, workspace, WORKSPACE_SIZE, nullptr);
}

static void lt(long)
{
	Buffer<char> workspace{std::vector<char>(WORKSPACE_SIZE)};
	Buffer<float> alpha(std::vector<float>{ALPHA}), beta(std::vector<float>{BETA});
	Matrices<float> first, second;
	Product host = product_create(CUBLASLT_POINTER_MODE_HOST);
	Product device = product_create(CUBLASLT_POINTER_MODE_DEVICE);
	cublasLtMatrixLayout_t misfit;

	OK(matmul(host, first, &ALPHA, &BETA, workspace, host.layout));
	print("matmul-host", first.c);
	OK(matmul(device, second, alpha, beta, workspace, device.layout));
	print("matmul-device", second.c);
	OK(cublasLtMatrixLayoutCreate(&misfit, CUDA_R_32F, N / 2, N / 2, N));
	printf("refused %d\n", matmul(host, first, &ALPHA, &BETA, workspace, misfit));
	OK(cublasLtMatrixLayoutDestroy(misfit));
	product_destroy(device);
	product_destroy(host);
}

static ncclComm_t one_rank()
{
	ncclComm_t communicator;
	int device = 0;

	OK(ncclCommInitAll(&communicator, 1, &device)); // site: communicator
	return communicator;
}

static void nccl(long)
{
	Matrices<float> m, grouped;
	ncclComm_t ranks = one_rank();
	cudaStream_t stream;

	OK(cudaStreamCreate(&stream));
	OK(ncclAllReduce(m.a, m.c, AREA, ncclFloat, ncclSum, ranks, stream)); // site: all-reduce
	print("all-reduce", m.c);
	OK(ncclBroadcast(m.b, m.c, AREA, ncclFloat, 0, ranks, stream));
	print("broadcast", m.c);
	OK(ncclGroupStart());
	OK(ncclAllReduce(m.a, grouped.b, AREA, ncclFloat, ncclMax, ranks, stream));
	OK(ncclBroadcast(m.b, grouped.c, AREA, ncclFloat, 0, ranks, stream));
	OK(ncclGroupEnd());
	print("group-all-reduce", grouped.b);
	print("group-broadcast", grouped.c);
	int refused = ncclBroadcast(m.b, m.c, AREA, ncclFloat, 5, ranks, stream); // site: bad-root
	printf("refused %d\n", refused);
	OK(ncclCommDestroy(ranks));
	OK(cudaStreamDestroy(stream));
}

static void end_step()
{
	OK(cudaDeviceSynchronize());
	usleep(1000);
}

static void leak_blas(long steps)
{
	Matrices<float> m;
	float zero = 0;

	for (long i = 0; i < steps; i++) {
		cublasHandle_t handle;

		OK(cublasCreate(&handle)); // site: blas-handle
		OK(sgemm(handle, m, &ALPHA, &zero));
		end_step();
	}
	print("sgemm", m.c);
}

static void leak_lt(long steps)
{
	Buffer<char> workspace{std::vector<char>(WORKSPACE_SIZE)};
	Matrices<float> m;
	float zero = 0;

	for (long i = 0; i < steps; i++) {
		Product product = product_create(CUBLASLT_POINTER_MODE_HOST);

		OK(matmul(product, m, &ALPHA, &zero, workspace, product.layout));
		end_step();
	}
	print("matmul", m.c);
}

static void leak_nccl(long steps)
{
	Matrices<float> m;

	for (long i = 0; i < steps; i++) {
		OK(ncclAllReduce(m.a, m.c, AREA, ncclFloat, ncclSum, one_rank(), nullptr));
		end_step();
	}
	print("all-reduce", m.c);
}

static long pieces, messages;

// One call's message comes in several pieces, of which the first is marked.
static void count_blas_message(const char *text)
{
	pieces++;
	messages += !strncmp(text, "I!", 2);
}

static void log_blas(long steps)
{
	Matrices<float> m;
	cublasLogCallback callback = nullptr;
	cublasHandle_t handle;
	float zero = 0;

	OK(cublasCreate(&handle));
	OK(cublasSetLoggerCallback(count_blas_message)); // site: blas-log
	for (long i = 0; i < steps; i++)
		OK(sgemm(handle, m, &ALPHA, &zero));
	OK(cublasGetLoggerCallback(&callback));
	print("sgemm", m.c);
	printf("%ld messages in %ld pieces, callback %s\n", messages, pieces,
	       callback == count_blas_message ? "ours" : "foreign");
	OK(cublasDestroy(handle));
}

static void count_lt_message(int, const char *, const char *)
{
	messages++;
}

static void log_lt(long steps)
{
	Buffer<char> workspace{std::vector<char>(WORKSPACE_SIZE)};
	Matrices<float> m;
	Product product = product_create(CUBLASLT_POINTER_MODE_HOST);
	float zero = 0;

	// It prints each message as well, with the time, which would make stdout differ by run.
	OK(cublasLtLoggerSetFile(stderr));
	OK(cublasLtLoggerSetCallback(count_lt_message)); // site: lt-callback
	OK(cublasLtLoggerSetLevel(5));			 // site: lt-level
	for (long i = 0; i < steps; i++)
		OK(matmul(product, m, &ALPHA, &zero, workspace, product.layout));
	print("matmul", m.c);
	printf("%ld messages\n", messages);
	product_destroy(product);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(long steps);
	} scenarios[] = {
		{"blas", blas},		  {"lt", lt},		{"nccl", nccl},
		{"leak-blas", leak_blas}, {"leak-lt", leak_lt}, {"leak-nccl", leak_nccl},
		{"log-blas", log_blas},	  {"log-lt", log_lt},
	};

	setvbuf(stdout, nullptr, _IOLBF, 0);
	for (const auto &scenario : scenarios) {
		if (count > 1 && !strcmp(words[1], scenario.name)) {
			scenario.run(count > 2 ? strtol(words[2], nullptr, 10) : 100);
			return 0;
		}
	}
	fputs("no such scenario\n", stderr);
	return 98;
}
