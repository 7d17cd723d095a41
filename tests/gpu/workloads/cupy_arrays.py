import cupy
from markers import markers

with markers():
    scale = cupy.RawKernel(
        'extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }', "scale"
    )
    x = cupy.arange(1024, dtype=cupy.float32)
    for _ in range(50):
        scale((1,), (1024,), (x, cupy.float32(1.01)))
        matrix = cupy.sqrt(x).reshape(32, 32)
        print(float((matrix @ matrix).sum()).hex())
