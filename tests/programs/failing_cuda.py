"""Calls of the driver that fail, for programs that test the Python package's callback."""

import ctypes

PTX = """.version 8.0
.target sm_75
.address_size 64
.visible .entry big(.param .align 4 .b8 state[%d]) { ret; }
"""


def load(size):
    """Loads a kernel with that many bytes of parameters. More than 4,352 fail."""
    driver, context, module = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    if driver.cuModuleLoadData(ctypes.byref(module), (PTX % size).encode()):  # site: load
        return None
    return driver, module


def launch_too_wide():
    (driver, module), kernel, state = load(4), ctypes.c_void_p(), ctypes.c_int(7)
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"big") == 0
    values = (ctypes.c_void_p * 1)(ctypes.addressof(state))
    assert driver.cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, None, values, None)
