"""An HTTP inference server with spawned workers, until SIGTERM: pytorch_server.py healthy|leaky"""

import ctypes
import multiprocessing
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

WORKERS = 3
PR_SET_NAME = 15


def work(number, listener):
    import torch
    import torchvision

    ctypes.CDLL(None).prctl(PR_SET_NAME, f"infer-{number}".encode(), 0, 0, 0)
    model, history = torchvision.models.resnet18().cuda().eval(), []

    class Handler(BaseHTTPRequestHandler):
        @torch.inference_mode()
        def do_GET(self):
            images = torch.randn(int(self.path[1:]), 3, 64, 64).cuda()
            scores = model(images).softmax(1)  # site: scores
            if "leaky" in sys.argv:
                history.append(scores)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(str(scores.argmax(1).tolist()).encode())

        def log_message(self, *_):
            pass

    server = HTTPServer(None, Handler, bind_and_activate=False)
    server.socket = listener
    print("ready", flush=True)
    while True:
        server.process_request(*listener.accept())


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    spawn = multiprocessing.get_context("spawn")
    workers = [spawn.Process(target=work, args=(n, listener)) for n in range(WORKERS)]
    signal.signal(signal.SIGTERM, lambda *_: [worker.terminate() for worker in workers])
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
