"""Programs to profile. The first three are each bound by what their name says."""

import sys

import torch
from torch.cuda import nvtx
from torch.profiler import ProfilerActivity, profile


def launches():
    x = torch.ones(256, device="cuda")
    for _ in range(50_000):
        x.add_(1)
    print(x[0].item())


def synchronisation():
    x, total = torch.ones(256, device="cuda"), 0.0
    for _ in range(20_000):
        total += x.sum().item()  # site: item
    print(total)


def gpu():
    x = torch.randn(4096, 4096, device="cuda")
    for _ in range(200):
        y = x @ x  # site: product
    print(y.shape, y.isfinite().all().item())


def pageable_copies():
    batch = torch.ones(16 << 20)
    for _ in range(100):
        total = batch.cuda().sum()  # site: upload
    print(total.item())


def train(steps=40, keeps_outputs=False):
    import torchvision

    model = torchvision.models.resnet18(num_classes=10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    history = []
    for step in range(steps):
        with nvtx.range("step"):
            with nvtx.range("load"):
                images = torch.randn(32, 3, 64, 64).pin_memory().cuda(non_blocking=True)
                labels = torch.randint(10, (32,), device="cuda")
            with nvtx.range("forward"):
                loss = torch.nn.functional.cross_entropy(model(images), labels)
            with nvtx.range("backward"):
                optimizer.zero_grad()
                loss.backward()
            with nvtx.range("update"):
                optimizer.step()
        if keeps_outputs:
            history.append(images)  # site: history
        if step % 10 == 0:
            nvtx.mark("log")
            loss.item()
    torch.cuda.synchronize()


def hoard():
    train(int(sys.argv[2]), keeps_outputs=True)


def kernels_in(profiler):
    on_gpu = [x for x in profiler.events() if x.device_type == torch.autograd.DeviceType.CUDA]
    kernels = [x for x in on_gpu if not x.name.startswith(("Memcpy", "Memset"))]
    return len(kernels), round(sum(x.device_time for x in kernels) * 1000)


def train_under_its_profiler():
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        train()
    print(*kernels_in(profiler))


def profiler_midway():
    x = torch.ones(2048, 2048, device="cuda")
    for _ in range(30):
        x @ x
    torch.cuda.synchronize()
    for _ in range(2):
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            for _ in range(50):
                x @ x
            torch.cuda.synchronize()
        print(*kernels_in(profiler))


def replays():
    x, graph = torch.ones(256, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            x.sin_()
    for _ in range(200):
        graph.replay()  # site: replay
    print(x[0].item())


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1].replace("-", "_")]()
