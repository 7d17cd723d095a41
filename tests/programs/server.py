"""Workers that answer requests until SIGTERM: server.py spawn|fork healthy|leaky [_exit]"""

import ctypes
import multiprocessing
import os
import signal
import sys

from plain_cuda import allocate, free, launch

WORKERS, REQUESTS = 3, 60
PR_SET_NAME = 15


def work(number, connection):
    if "_exit" in sys.argv:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    weights = [allocate() for _ in range(40)]
    ctypes.CDLL(None).prctl(PR_SET_NAME, f"worker-{number}".encode(), 0, 0, 0)
    while connection.recv():
        reply = allocate(512)  # site: reply
        for pointer in (*weights, reply):
            launch(pointer)
        if "leaky" not in sys.argv:
            free(reply)
        connection.send(True)


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    pipes = [context.Pipe() for _ in range(WORKERS)]
    workers = [context.Process(target=work, args=(n, pipe[1])) for n, pipe in enumerate(pipes)]
    for worker in workers:
        worker.start()
    for ours, _ in pipes * REQUESTS:
        ours.send(True)
        ours.recv()
    print("served", flush=True)
    sys.stdin.readline()
    for worker in workers:
        worker.terminate()
        worker.join()
