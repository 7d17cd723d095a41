"""Loads each fatbin in a file, and prints the driver's layout of every kernel, as JSON."""

import ctypes
import json
import re
import subprocess
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
PAST_THE_LAST = 1
cuda = ctypes.CDLL("libcuda.so.1")


def start():
    context, major, minor = c_void_p(), c_int(), c_int()
    assert not cuda.cuInit(0)
    assert not cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
    assert not cuda.cuCtxSetCurrent(context)
    assert not cuda.cuDeviceGetAttribute(byref(major), CAPABILITY_MAJOR, 0)
    assert not cuda.cuDeviceGetAttribute(byref(minor), CAPABILITY_MINOR, 0)
    return major.value * 10 + minor.value


def fatbins(path):
    """All but the copies from before a device link, on which the driver fails or crashes."""
    sections = subprocess.run(["readelf", "-SW", path], capture_output=True, text=True).stdout
    data = Path(path).read_bytes()
    if unlinked := re.search(r"__nv_relfatbin +\w+ +\w+ (\w+) (\w+)", sections):
        start, size = (int(x, 16) for x in unlinked.groups())
        data = data[:start] + data[start + size :]
    for found in re.finditer(re.escape(bytes.fromhex("50ed55ba01001000")), data):
        size = int.from_bytes(data[found.end() : found.end() + 8], "little")
        yield data[found.start() : found.end() + 8 + size]


def layout(function):
    name, offset, size, params = c_char_p(), c_size_t(), c_size_t(), []
    assert not cuda.cuFuncGetName(byref(name), function)
    while True:
        index = c_size_t(len(params))
        if result := cuda.cuFuncGetParamInfo(function, index, byref(offset), byref(size)):
            break
        params.append([offset.value, size.value])
    assert result == PAST_THE_LAST, (name.value, result)
    return name.value.decode(), params


def layouts(fatbin):
    module, count = c_void_p(), c_uint()
    if result := cuda.cuModuleLoadData(byref(module), fatbin):
        print("not loaded:", result, file=sys.stderr)
        return []
    assert not cuda.cuModuleGetFunctionCount(byref(count), module)
    functions = (c_void_p * count.value)()
    assert not count or not cuda.cuModuleEnumerateFunctions(functions, count, module)
    found = [layout(c_void_p(function)) for function in functions]
    assert not cuda.cuModuleUnload(module)
    return found


sm = start()
kernels = [x for fatbin in fatbins(sys.argv[1]) for x in layouts(fatbin)]
print(json.dumps({"sm": sm, "kernels": kernels}))
