// Only its holes take this kernel over the limit. Built as PTX alone it compiles, and fails to run.
#include <cstdio>

struct Column {
    double level[4095];
};

__global__ void padded(char a, Column column, char b) {}

int main()
{
    static Column column;

    padded<<<1, 1>>>(1, column, 2); /* site: padded */
    puts(cudaGetErrorName(cudaGetLastError()));
}
