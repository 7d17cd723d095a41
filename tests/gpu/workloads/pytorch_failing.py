"""Runs as `pytorch_failing.py CASE`, and with `fixed` after that as the corrected twin.

tests/failing_cases.py says what each case must be told.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
import time

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

FIXED = sys.argv[2:] == ["fixed"]
WORDS, WIDTH = 1000, 64


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
        )

    def forward(self, tokens):
        vectors = self.embedding(tokens)  # site: embedding
        return self.layers(vectors).mean(1)


def tokens_up_to(last):
    return torch.arange(last - 127, last + 1).reshape(4, 32).cuda()


def embedding():
    model = Classifier().cuda()
    for last in (500, 700, WORDS - 1 if FIXED else WORDS):
        print(model(tokens_up_to(last)).sum().item())


def embedding_then_cublas():
    """The first product of a process creates cuBLAS's handle, and that is what fails."""
    table = nn.Embedding(WORDS, WIDTH).cuda()
    project = nn.Linear(WIDTH, WIDTH, bias=False).cuda()
    vectors = table(tokens_up_to(WORDS - 1 if FIXED else WORDS))  # site: cublas
    time.sleep(1)
    print(project(vectors).sum().item())


def backward():
    """The labels' buffer is refilled, behind autograd's back, before the backward pass reads it."""
    scores = torch.randn(32, 10, device="cuda", requires_grad=True)
    labels = torch.zeros(32, 1, dtype=torch.long, device="cuda")
    for following in (1, 2, 9 if FIXED else 10):
        loss = scores.gather(1, labels).sum()
        labels.data.fill_(following)
        loss.backward()  # site: backward
        print(scores.grad.sum().item())


def attend(backend, dtype, shape):
    x = torch.rand(*((256, 256) if FIXED else shape), 8, 16, dtype=dtype, device="cuda")
    with sdpa_kernel(backend):
        y = nn.functional.scaled_dot_product_attention(x, x, x)  # site: attention
    print(y.float().mean().item())


def attention():
    attend(SDPBackend.EFFICIENT_ATTENTION, torch.float32, (1, 65536))


def flash_attention():
    attend(SDPBackend.FLASH_ATTENTION, torch.float16, (1, 65536))


def flash_attention_batch():
    attend(SDPBackend.FLASH_ATTENTION, torch.float16, (65536, 1))


def attention_with_fallback():
    try:
        attention()
    except RuntimeError:
        attend(SDPBackend.MATH, torch.float32, (1, 65536))


def warmed_up():
    x = torch.ones(1024, device="cuda")
    x.mul_(1).add_(0).sum().item()
    return x, torch.cuda.CUDAGraph()


def pinning_thread():
    """What a DataLoader's pinning thread does when a batch arrives during a capture."""

    def pin():
        batches.append(torch.zeros(1 << 20).pin_memory())  # site: pinning

    batches = []
    x, graph = warmed_up()
    with torch.cuda.graph(graph, capture_error_mode="thread_local" if FIXED else "global"):
        x.mul_(2)
        pinner = threading.Thread(target=pin)
        pinner.start()
        pinner.join()
        x.add_(1)
    graph.replay()
    print(x[0].item())


class Gated(torch.utils.data.Dataset):
    """Its second batch comes only when it is let through."""

    def __init__(self):
        self.gate = multiprocessing.Event()

    def __len__(self):
        return 2

    def __getitem__(self, index):
        if index:
            self.gate.wait()
        return torch.zeros(1 << 20 << index)


def loader_in_capture():
    data = Gated()
    batches = iter(torch.utils.data.DataLoader(data, num_workers=1, pin_memory=True))
    x, graph = warmed_up()
    next(batches)
    mode = "thread_local" if FIXED else "global"
    with torch.cuda.graph(graph, capture_error_mode=mode):  # site: loader-capture
        x.mul_(2)
        data.gate.set()
        time.sleep(2)
        x.add_(1)
    graph.replay()
    print(x[0].item(), len(next(batches)))


def item_in_capture():
    x, graph = warmed_up()
    with torch.cuda.graph(graph):
        total = x.mul_(2).sum()
        if not FIXED:
            print(total.item())  # site: item
    graph.replay()
    print(total.item())


def cold_capture():
    """The first product of a process creates cuBLAS's handle, which allocates."""
    x, graph = torch.ones(WIDTH, WIDTH, device="cuda"), torch.cuda.CUDAGraph()
    if FIXED:
        print((x @ x).sum().item())
    with torch.cuda.graph(graph):
        square = x @ x  # site: cold
    graph.replay()
    print(square.sum().item())


def fft_in_capture():
    """cuFFT waits for the device while it plans for a prime length, which no mode allows."""
    _, graph = warmed_up()
    signal = torch.ones(7919, device="cuda")
    if FIXED:
        torch.fft.fft(signal)
    with torch.cuda.graph(graph, capture_error_mode="relaxed"):
        spectrum = torch.fft.fft(signal)  # site: fft
    graph.replay()
    print(spectrum[0].item())


def default_stream():
    x, graph = warmed_up()
    remembered = torch.cuda.current_stream()
    with torch.cuda.graph(graph):
        x.mul_(2)
        with torch.cuda.stream(torch.cuda.current_stream() if FIXED else remembered):
            x.add_(1)  # site: default-stream
    torch.cuda.synchronize()
    graph.replay()
    print(x[0].item())


def replay_freed():
    _, graph = warmed_up()
    batch = torch.ones(1 << 24, device="cuda")
    with torch.cuda.graph(graph):
        doubled = batch * 2
    graph.replay()
    torch.cuda.synchronize()
    if not FIXED:
        del batch  # site: replay-freed-free
    torch.cuda.empty_cache()  # site: replay-freed-free
    graph.replay()  # site: replay-freed
    print(doubled[0].item())


def work():
    print(torch.ones(8, device="cuda").sum().item())  # site: fork-child


def run_worker(method):
    worker = multiprocessing.get_context(method).Process(target=work)
    worker.start()  # site: fork
    worker.join()
    sys.exit(worker.exitcode)


def fork_after_query():
    if FIXED:
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    print(torch.cuda.is_available(), flush=True)  # site: fork-query
    run_worker("fork")


def fork_after_use():
    print(torch.zeros(8, device="cuda").sum().item(), flush=True)  # site: fork-use
    run_worker("spawn" if FIXED else "fork")


def fork_after_library():
    """PyTorch does not know that another library has initialised CUDA, so its child tries."""
    ctypes.CDLL("libcuda.so.1").cuInit(0)  # site: fork-library
    run_worker("spawn" if FIXED else "fork")


def collate_on_device(rows):
    return torch.tensor(rows).cuda()  # site: loader-child


def fork_loader():
    """The workers pass their errors to the parent, and do not fail themselves."""
    model = Classifier().cuda()  # site: loader-init
    collate = torch.tensor if FIXED else collate_on_device
    loader = torch.utils.data.DataLoader(range(64), 8, num_workers=2, collate_fn=collate)
    for tokens in loader:  # site: loader-fork
        print(model.training, tokens.cuda().sum().item())


def percent_of_device():
    return torch.cuda.mem_get_info()[1] // 100


def out_of_memory():
    unit = 1 << 20 if FIXED else percent_of_device()
    model = Classifier().cuda()
    print(model(tokens_up_to(500)).sum().item())
    weights = torch.empty(20 * unit, dtype=torch.uint8, device="cuda")
    cache = [weights.new_empty(10 * unit) for _ in range(4)]  # site: exhausted-holder
    scores = weights.new_empty(50 * unit)  # site: exhausted
    print(len(cache), len(scores))


def expandable_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    out_of_memory()


def allocator_retry():
    """The cached block is too small for the second tensor, and in its way."""
    unit = 1 << 20 if FIXED else percent_of_device()
    for size in (55 * unit, 60 * unit):
        batch = torch.empty(size, dtype=torch.uint8, device="cuda")  # site: retry
        print(batch[:8].fill_(1).sum().item())
        del batch
    print("retries:", torch.cuda.memory_stats()["num_alloc_retries"])


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1].replace("-", "_")]()
