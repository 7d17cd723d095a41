// A kernel that waits for a flag which nobody sets, and a host that waits for the kernel.
#include <cstdio>

__global__ void wait_for(volatile int *flag)
{
	while (!*flag)
		__nanosleep(1000000);
}

int main()
{
	int *flag;

	if (cudaMalloc(&flag, sizeof(*flag)) || cudaMemset(flag, 0, sizeof(*flag)))
		return 1;
	puts("launching");
	fflush(stdout);
	wait_for<<<1, 1>>>(flag); // site: endless
	return cudaDeviceSynchronize();
}
