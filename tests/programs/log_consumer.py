"""libculens's queue through ctypes. Usage: log_consumer.py LIBCULENS SCENARIO [ARGUMENT...]"""

import asyncio
import ctypes
import json
import sys
import threading
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

ERROR, WARNING, DEBUG = 1, 2, 3


class Message(ctypes.Structure):
    _fields_ = [
        ("text", c_char_p),
        ("length", c_size_t),
        ("dropped", c_uint64),
        ("severity", c_int),
        ("flags", c_uint32),
    ]


culens = ctypes.CDLL(sys.argv[1])
culens.culens_log_push.argtypes = [c_void_p, c_int, c_char_p, c_size_t]
queue = c_void_p()
assert culens.culens_log_create(None, byref(queue)) == 0


def messages():
    message = POINTER(Message)()
    while culens.culens_log_next(queue, byref(message)) > 0:
        yield message.contents


def produce(name, times):
    for number in range(times):
        text = f"{name} {number}".encode()
        culens.culens_log_push(queue, DEBUG, text, len(text))


async def event_loop(threads, times):
    seen = {"delivered": 0, "dropped": 0, "ordered": True}
    last, done = {}, asyncio.Event()

    def on_readable():
        for message in messages():
            seen["dropped"] += message.dropped
            if not message.dropped:
                name, number = map(int, message.text.split())
                seen["delivered"] += 1
                seen["ordered"] &= number > last.get(name, -1)
                last[name] = number
        if seen["delivered"] + seen["dropped"] >= threads * times:
            done.set()

    asyncio.get_running_loop().add_reader(culens.culens_log_fd(queue), on_readable)
    for name in range(threads):
        threading.Thread(target=produce, args=(name, times)).start()
    await done.wait()
    return seen


def attach(path, level=None):
    """Makes one bad call before attaching, one while attached, and one after."""
    cudnn, tensor = ctypes.CDLL(path, ctypes.RTLD_LOCAL), c_void_p()
    assert cudnn.cudnnCreateTensorDescriptor(byref(tensor)) == 0
    assert cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, -1, 1, 1, 1)
    result = culens.culens_log_attach_cudnn(queue, None, None if level is None else level.encode())
    assert cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, -1, 1, 1, 1)
    assert culens.culens_log_detach_cudnn(queue) == 0
    assert cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, -1, 1, 1, 1)
    return {"result": result, "messages": [(x.severity, x.text.decode()) for x in messages()]}


def load(*paths):
    """Attaches with each library loaded in turn, and at last by the handle of the last."""
    results, handle = [culens.culens_log_attach_cudnn(queue, None, None)], None
    for path in paths:
        handle = c_void_p(ctypes.CDLL(path)._handle)
        results.append(culens.culens_log_attach_cudnn(queue, None, None))
        culens.culens_log_detach_cudnn(queue)
    return [*results, culens.culens_log_attach_cudnn(queue, handle, None)]


scenarios = {
    "asyncio": lambda *numbers: asyncio.run(event_loop(*map(int, numbers))),
    "attach": attach,
    "load": load,
}
print(json.dumps(scenarios[sys.argv[2]](*sys.argv[3:])))
