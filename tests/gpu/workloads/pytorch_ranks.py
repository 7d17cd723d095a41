"""One of torchrun's ranks, all on one GPU. Usage: pytorch_ranks.py healthy | leaky | skipping"""

import os
import sys
import threading
import time

import torch
import torch.distributed as distributed

STEPS = 300
rank, health = int(os.environ["RANK"]), sys.argv[1]
kept = []


def train():
    distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        output = model(torch.randn(64, 256, device="cuda"))
        output.square().mean().backward()
        optimizer.step()
        if health == "leaky" and rank == 1:
            kept.append(output.detach().clone())  # site: kept
    distributed.barrier()


def give_up_after(seconds, status):
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()


def skip_a_collective():
    """NCCL refuses two ranks on one device of one host, so each claims a host of its own."""
    os.environ["NCCL_HOSTID"] = f"host-{rank}"
    give_up_after(150, 2)
    distributed.init_process_group("nccl")
    ones = torch.ones(1024, device="cuda")
    began = time.monotonic()
    for _ in range(3):
        distributed.all_reduce(ones)
        torch.cuda.synchronize()
    print("NCCL works", flush=True)
    if rank == 1:
        time.sleep(600)
    # Well over any pause so far, of which the first sets up the connections.
    give_up_after(max(25, min(2.5 * (time.monotonic() - began), 60)), 1)
    distributed.all_reduce(ones)
    torch.cuda.synchronize()


if health == "skipping":
    skip_a_collective()
else:
    train()
distributed.destroy_process_group()
