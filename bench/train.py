"""A benchmark worker, like calls.c, that takes launch-bound training steps of ResNet-18."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torchvision


def pin_threads(core: int) -> None:
    """A profiler's threads wake during other workers' turns, so they get the other cores."""
    others = os.sched_getaffinity(0) - {core} if os.environ.get("TOOLS_APART") else {core}
    for task in Path("/proc/self/task").iterdir():
        trains = int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text()
        os.sched_setaffinity(int(task.name), {core} if trains else others)


def start_profiler() -> Any:
    names = os.environ.get("TORCH_PROFILER", "").split()
    if not names:
        return None
    profiler = torch.profiler.profile(
        activities=[getattr(torch.profiler.ProfilerActivity, name) for name in names]
    )
    profiler.start()
    return profiler


def main(requests_path: str, replies_path: str, core: str) -> None:
    model = torchvision.models.resnet18(num_classes=10).cuda()
    if os.environ.get("SEARCH_AND_REDUCE"):
        torch.backends.cudnn.benchmark = True
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    images = torch.randn(8, 3, 32, 32, device="cuda")
    labels = torch.randint(10, (8,), device="cuda")

    def steps(count: int, images: torch.Tensor, labels: torch.Tensor) -> float:
        start = time.perf_counter_ns()
        for _ in range(count):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) / count

    if os.environ.get("RECORD_MEMORY_HISTORY"):
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    profiler = start_profiler()
    # On another shape, so that cuDNN searches for the real one in a turn, alone on the device.
    # On a busy one it picks at random, and the workers would then not do the same work.
    steps(int(os.environ.get("FIRST_STEPS", "20")), images[:4], labels[:4])
    # Only now, so that the workers can start side by side; and the autograd thread too.
    pin_threads(int(core))
    with open(requests_path) as requests, open(replies_path, "w") as replies:
        print("ready", file=replies, flush=True)
        for line in requests:
            print(steps(int(line.split()[1]), images, labels), file=replies, flush=True)
    if profiler:
        profiler.stop()
        profiler.export_chrome_trace(str(Path(requests_path).with_suffix(".out")))


if __name__ == "__main__":
    main(*sys.argv[1:])
