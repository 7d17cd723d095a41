"""The driver through ctypes, for programs that mark, ask, serve or are tested."""

import ctypes
import functools

PTX = b""".version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to) {
    .reg .u64 %to;
    ld.param.u64 %to, [to];
    st.global.u8 [%to], 1;
    ret;
}
"""


@functools.cache
def driver():
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    return cuda


def allocate(size=4096):
    pointer = ctypes.c_uint64()
    assert driver().cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)) == 0
    return pointer


def free(pointer):
    return driver().cuMemFree_v2(pointer)


def create_event():
    event = ctypes.c_void_p()
    assert driver().cuEventCreate(ctypes.byref(event), 0) == 0
    return event


@functools.cache
def kernel():
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver().cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert driver().cuModuleGetFunction(ctypes.byref(function), module, b"store") == 0
    return function


def launch(pointer, threads=1):
    values = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
    return driver().cuLaunchKernel(kernel(), 1, 1, 1, threads, 1, 1, 0, None, values, None)


class Buffer:
    """Freed when it is collected."""

    def __init__(self, size=4096):
        self.pointer = allocate(size)

    def __del__(self, free=free):
        free(self.pointer)
