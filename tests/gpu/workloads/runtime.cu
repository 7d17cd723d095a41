/* A plain program for nvcc. markers.py explains the markers. */
#include <cstdio>
#include <dlfcn.h>
#include <unistd.h>

__global__ void saxpy(int n, float a, const float *x, float *y)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < n)
		y[i] += a * x[i];
}

template <typename T> __global__ void fill(T *x, T value)
{
	x[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

static void mark()
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	size_t width;

	((int (*)(int))dlsym(driver, "cuInit"))(0);
	sleep(1);
	((int (*)(size_t *, int, int, int))dlsym(driver, "cuDeviceGetTexture1DLinearMaxWidth"))(&width, 1, 1, 12345);
}

int main()
{
	const int n = 1 << 20;
	float *x, *y, last = 0;

	mark();
	cudaMalloc(&x, n * sizeof(float));
	cudaMalloc(&y, n * sizeof(float));
	cudaMemset(y, 0, n * sizeof(float));
	fill<<<n / 256, 256>>>(x, 1.5f);
	for (int i = 0; i < 100; i++)
		saxpy<<<n / 256, 256>>>(n, 2.0f, x, y);
	cudaMemcpy(&last, y + n - 1, sizeof(last), cudaMemcpyDeviceToHost);
	saxpy<<<1, 2048>>>(n, 2.0f, x, y);
	printf("%g %s\n", last, cudaGetErrorName(cudaGetLastError()));
	cudaFree(x);
	cudaFree(y);
	mark();
	return cudaGetLastError();
}
