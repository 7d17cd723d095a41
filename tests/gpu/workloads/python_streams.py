"""Makes a stream for each call and never destroys it, by way of `cupy` or `torch`.

The operations are in place: a result would make the pool keep memory for each stream as well.
"""

import ctypes
import sys

CALLS = 200


def with_cupy():
    import cupy

    def add_one(x):
        handle = cupy.cuda.runtime.streamCreate()  # site: stream
        with cupy.cuda.ExternalStream(handle) as stream:
            x += 1
            stream.synchronize()

    return add_one, cupy.zeros(1024, dtype=cupy.float32)


def with_torch():
    import torch

    def add_one(x):
        handle = ctypes.c_void_p()
        result = torch.cuda.cudart().cudaStreamCreate(ctypes.addressof(handle))  # site: stream
        torch.cuda.check_error(result)
        stream = torch.cuda.ExternalStream(handle.value)
        with torch.cuda.stream(stream):
            x += 1
        stream.synchronize()

    return add_one, torch.zeros(1024, device="cuda")


add_one, values = {"cupy": with_cupy, "torch": with_torch}[sys.argv[1]]()
for _ in range(CALLS):
    add_one(values)
print(int(values[0]))
