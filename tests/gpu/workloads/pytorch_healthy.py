"""Correct programs that come close to what the rules about failures look for."""

import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

WIDTH = 64


def network():
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1)).cuda()


def batch():
    return torch.randn(32, WIDTH, device="cuda")


def train(model, steps=8):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(batch()).square().mean()
        loss.backward()
        optimizer.step()
        print(loss.item())


def graphs():
    """A whole step in one graph, twice over with the cache emptied between; then a part of one."""
    for _ in range(2):
        model, inputs = network(), batch()
        optimizer = torch.optim.Adam(model.parameters(), capturable=True)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                optimizer.zero_grad()
                model(inputs).square().mean().backward()
                optimizer.step()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        optimizer.zero_grad()
        with torch.cuda.graph(graph):
            loss = model(inputs).square().mean()
            loss.backward()
            optimizer.step()
        for _ in range(10):
            inputs.copy_(batch())
            graph.replay()
            torch.cuda.empty_cache()
        print(loss.item())
    train(torch.cuda.make_graphed_callables(network(), (batch(),)))


def compiled():
    train(torch.compile(network()))


def autotuned():
    """Inductor times variants of each kernel, one of which updates its argument."""

    def step(total, x):
        total.add_(x.sin())
        return x.cos() * 2

    step = torch.compile(step, options={"max_autotune_pointwise": True})
    total, x = torch.zeros(1 << 22, device="cuda"), torch.ones(1 << 22, device="cuda")
    for _ in range(2):
        print(step(total, x).sum().item(), total[0].item())
    print(torch.compile(torch.tanh, options={"max_autotune_pointwise": True})(x).sum().item())


def libraries_in_graph():
    """In relaxed mode, libraries may set themselves up in the middle of a capture."""
    x, graph = torch.ones(8, 8, 30, 30, device="cuda"), torch.cuda.CUDAGraph()
    convolution = nn.Conv2d(8, 8, 3).cuda()
    with torch.no_grad(), torch.cuda.graph(graph, capture_error_mode="relaxed"):
        y = convolution(x)
        total = torch.fft.fft2(y @ y).abs().sum()
    graph.replay()
    print(total.item())


def reduce_overhead():
    train(torch.compile(network(), mode="reduce-overhead"))


def threads():
    def serve(_):
        copies, compute = torch.cuda.Stream(), torch.cuda.Stream()
        total = 0.0
        for _ in range(20):
            with torch.cuda.stream(copies):
                inputs = torch.randn(32, WIDTH).pin_memory().cuda(non_blocking=True)
            compute.wait_stream(copies)
            with torch.cuda.stream(compute), torch.no_grad():
                inputs.record_stream(compute)
                total += model(inputs).sum().item()
        torch.cuda.empty_cache()
        return total

    model = network()
    torch.cuda.synchronize()
    with ThreadPoolExecutor(4) as pool:
        print(len(list(pool.map(serve, range(4)))))


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1].replace("-", "_")]()
