// This does not compile: its kernel has too many bytes of parameters.
// `culens params examples/model.cu` shows what fills them.
struct Grid { int nx, ny, nz; double dz[80]; };
struct Tracer { char id; double source[500]; float *field; };
struct Model { Grid grid; Tracer tracers[10]; };

__global__ void step(Model model, float dt)
{
    const Tracer &tracer = model.tracers[blockIdx.y];

    tracer.field[threadIdx.x] += dt * tracer.source[threadIdx.x] / model.grid.dz[blockIdx.x];
}
