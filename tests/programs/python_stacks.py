"""Makes a driver call from many kinds of frame, and prints Python's own traceback for each."""

import asyncio
import ctypes
import json
import sys
import threading
import traceback

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
expected = []


def note():
    event = ctypes.c_void_p()
    assert not cuda.cuCtxSetCurrent(context)
    stack, failed = traceback.extract_stack(), cuda.cuEventCreate(ctypes.byref(event), 0)
    assert not failed and not cuda.cuEventDestroy_v2(event)
    expected.append([[x.name, x.filename, x.lineno] for x in reversed(stack)])


def größe(depth):
    return größe(depth - 1) if depth else note()


def generator():
    yield [note() for _ in range(60)]


async def coroutine():
    await asyncio.sleep(0)
    note()


def called_back():
    note()


def through_c():
    ctypes.CDLL(sys.argv[1]).call(ctypes.CFUNCTYPE(None)(called_back))


größe(200)
list(generator())
asyncio.run(coroutine())
thread = threading.Thread(target=note)
thread.start()
thread.join()
# As in a notebook, where each cell's code takes the address of the last one's.
for cell in range(50):
    exec(compile("\n" * (cell % 7) + "note()", f"<cell {cell}>", "exec"))
through_c()
print(json.dumps(expected))
