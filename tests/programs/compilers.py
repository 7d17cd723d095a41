"""compilers.py LIBRARY PATH CASE: compiles one kernel, and prints the result and the log."""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

CUDA = {
    "large": b"struct Air { double gas[5000]; };"
    b" __global__ void radiate(Air air, float *out) { *out = air.gas[threadIdx.x]; }",
    # Only the holes take it over, so the front end lets it pass and ptxas does not.
    "holes": b"struct Column { double level[4095]; };"
    b" __global__ void padded(char a, Column column, char b) {}",
    "fits": b"__global__ void fits(int *out) { *out = 1; }",
    "warnings": b"__global__ void noisy() {"
    + b"".join(b"int unused%d;\n" % n for n in range(40))
    + b"} __global__ void broken(int *out) { *out = ; }",
    "syntax": b"__global__ void broken(int *out) { *out = ; }",
}
PTX = b""".version 8.1
.target sm_80
.address_size 64
.visible .entry radiate(.param .align 8 .b8 air[40000]) { ret; }
"""
IR = b"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128\
-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @radiate([5000 x double] %air) { ret void }
!nvvm.annotations = !{!0}
!0 = !{void ([5000 x double])* @radiate, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""


def options(*words):
    return len(words), (c_char_p * len(words))(*words)


def nvrtc(api, handle, case):
    api.nvrtcCreateProgram(byref(handle), CUDA[case], b"kernel.cu", 0, None, None)
    result = api.nvrtcCompileProgram(handle, *options(b"-arch=sm_90"))  # site: nvrtc
    return result, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog


def nvvm(api, handle, _):
    api.nvvmCreateProgram(byref(handle))
    api.nvvmAddModuleToProgram(handle, IR, c_size_t(len(IR)), b"kernel")
    result = api.nvvmCompileProgram(handle, *options(b"-arch=compute_90"))  # site: nvvm
    return result, api.nvvmGetProgramLogSize, api.nvvmGetProgramLog


def nvjitlink(api, handle, case):
    api.nvJitLinkCreate(byref(handle), *options(b"-arch=sm_90", *[b"-lto"] * (case == "lto")))
    result = api.nvJitLinkAddData(handle, 2, PTX, c_size_t(len(PTX)), b"k")  # site: nvJitLink
    if case == "lto":
        result = api.nvJitLinkComplete(handle)
    return result, api.nvJitLinkGetErrorLogSize, api.nvJitLinkGetErrorLog


def main(library, path, case):
    # NVRTC opens this by its name alone.
    for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    handle, size = c_void_p(), c_size_t()
    compile_with = {"nvrtc": nvrtc, "nvvm": nvvm, "nvJitLink": nvjitlink}[library]
    result, get_size, get_log = compile_with(ctypes.CDLL(path), handle, case)
    get_size(handle, byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    get_log(handle, log)
    print(json.dumps({"result": result, "log": log.value.decode()}))


main(*sys.argv[1:])
