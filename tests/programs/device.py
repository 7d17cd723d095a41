"""The driver through ctypes, for programs and cells whose own line is to lead a stack."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
context, address = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
out = ctypes.byref(address)
alloc, free = cuda.cuMemAlloc_v2, cuda.cuMemFree_v2
