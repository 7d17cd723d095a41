"""A kernel with too many bytes of parameters, in CuPy or in Numba."""

import sys

import numpy as np


def with_cupy():
    import cupy

    source = """struct Air { double gas[5000]; };
        extern "C" __global__ void radiate(Air air, float *out) { *out = air.gas[threadIdx.x]; }"""
    cupy.RawKernel(source, "radiate").compile()  # site: cupy


def with_numba():
    np.row_stack = np.vstack
    from numba import cuda

    @cuda.jit
    def radiate(fields, out):
        out[0] = fields[0][0][0]

    array = cuda.to_device(np.zeros(1))
    radiate[1, 1](((array,) * 25,) * 25, array)  # site: numba


{"cupy": with_cupy, "numba": with_numba}[sys.argv[1]]()
