// Kernels whose types are easy to mismatch. Needs --extended-lambda.
#include <cuda_fp16.h>

struct Grid { int nx, ny; double spacing[2]; };
struct Sealed { char code; int count; } __attribute__((packed));
struct Pair { int low, high; } __attribute__((packed));
struct alignas(64) Tile { float cells[16]; };
template <class T, int Rank> struct Span { T *data; int extent[Rank]; };
template <class Body> struct Tag {};
template <class Body> struct Job : Tag<Body> { int repeats; Body body; };
typedef Span<float, 2> Sheet;
#define REAL double

__global__ void advance(int, Grid other_name);
__global__ void __launch_bounds__(128)
advance(int steps, // site: advance
        const Grid grid /* , not_this) */)
{
}
__global__ void advance(REAL dt, float *__restrict__ out, int, unsigned flags = 1 | 2) {}
__global__ void unusual(int (*pick)(int, int), const float (&row)[3], Span<char, (2 > 1) + 1> span,
#ifdef NEVER
                        int absent,
#endif
                        struct Grid *const grids, float4 colour, __half weight) {}
__global__ void packed(char a, Sealed sealed, Pair pair) {}
__global__ void tiled(char slot, Tile tile) {}
__global__ void nothing() {}
static __global__ void local(Sheet sheet, bool clear) {}
namespace { __global__ void hidden(short level) {} }
namespace sea { extern "C" __global__ void in_c(long count, Grid grid) {} }
namespace sky { __global__ void advance(int hours, Grid air) {} }
template <class T, int Rank> __global__ void scale(Span<T, Rank> span, T factor) {}
template <class... Rest> __global__ void gather(int first, Rest... rest) {}
template <class Body> __global__ void each(Body body) { body(0); }
template <class Body, class T> __global__ void queue(Job<Body> job, T extra) { job.body(0); }

void launch(float *out, Grid grid, int whole, float part)
{
    short table[2][3] = {};
    local<<<1, 1>>>(Sheet{}, true);
    hidden<<<1, 1>>>(1);
    scale<<<1, 1>>>(Sheet{}, 2.0f);
    scale<<<1, 1>>>(Span<double, 5>{}, 2.0);
    gather<<<1, 1>>>(1, 'a', grid);
    gather<<<1, 1>>>(1);
    each<<<1, 1>>>([=] __device__(int i) { out[i] = grid.nx + table[i][i]; });
    each<<<1, 1>>>([=] __device__(int i) { out[i] = whole; });
    each<<<1, 1>>>([=] __device__(int i) { out[i] = part; });
    each<<<1, 1>>>([=] __device__(long i) { out[i] = table[0][0]; });
    auto both = [=] __host__ __device__(int i) { out[i] = part; };
    queue<<<1, 1>>>(Job<decltype(both)>{{}, 1, both}, 1);
    queue<<<1, 1>>>(Job<decltype(both)>{{}, 1, both}, 1.0f);
}
