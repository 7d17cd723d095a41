"""A benchmark worker, like calls.c, that takes launch-bound training steps of ResNet-18."""

import os
import sys
import time

import torch
import torchvision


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
    # On another shape, so that cuDNN searches for the real one in a turn, alone on the device.
    # On a busy one it picks at random, and the workers would then not do the same work.
    steps(int(os.environ.get("FIRST_STEPS", "20")), images[:4], labels[:4])
    # Only now, so that the workers can start side by side; and the autograd thread too.
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {int(core)})
    with open(requests_path) as requests, open(replies_path, "w") as replies:
        print("ready", file=replies, flush=True)
        for line in requests:
            print(steps(int(line.split()[1]), images, labels), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
