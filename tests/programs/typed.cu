// Launches kernels through the driver, from PTX that is built in as TYPED_PTX or from a file, so
// that it also runs on the stand-in. With TYPED_RUNTIME it launches them the usual way.
#include <cuda.h>

#include <cstdio>

struct Extent {
    int nx, ny;
};
struct Grid : Extent {
    double dz[6];
    unsigned wet : 1;
    int level : 5;
    union {
        int seed;
        float noise;
    };
    float *area;
};
enum class Scheme : unsigned char { upwind, centred };

__global__ void advect(int n, double alpha, Grid grid, Scheme scheme, bool last) {}

template <class T> __global__ void fill(T *out, T value) {}
template __global__ void fill<short>(short *, short);

struct Shadow : Extent {
    int nx;
};

// As code that is compiled at run time often does, another build can have this name for another.
#ifdef TYPED_OTHER
extern "C" __global__ void kernel(float weight, Shadow shadow) {}
#else
extern "C" __global__ void kernel(int count, Shadow shadow) {}
#endif

int main(int count, char **words)
{
    Grid grid{{64, 32}, {0.5, 1, 2, 4, 8, 16}, 1, -3, {0}, nullptr};
    Scheme scheme = Scheme::centred;
    short *out = nullptr, value = -7;
    double alpha = 2;
    bool last = true;
    int n = 1024;

#ifdef TYPED_RUNTIME
    advect<<<1, 1>>>(n, alpha, grid, scheme, last);
    fill<<<1, 1>>>(out, value);
    return cudaDeviceSynchronize();
#else
    static const char ptx[] =
#include TYPED_PTX
        ;
    void *first[] = {&n, &alpha, &grid, &scheme, &last}, *second[] = {&out, &value};
    CUfunction function;
    CUcontext context;
    CUmodule module;

    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           (count > 1 ? cuModuleLoad(&module, words[1]) : cuModuleLoadData(&module, ptx)) ||
           cuModuleGetFunction(&function, module, "_Z6advectid4Grid6Schemeb") ||
           cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, first, nullptr) ||
           cuModuleGetFunction(&function, module, "_Z4fillIsEvPT_S0_") ||
           cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, second, nullptr);
#endif
}
