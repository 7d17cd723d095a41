"""With `crash`, dies by a signal after some work; with `recover`, allocates until that fails;
with `libraries`, uses each of three, and prints how that went."""

import ctypes
import sys

import torch

x = torch.ones(1024, device="cuda")
if sys.argv[1] == "crash":
    x.mul_(2)  # site: last
    ctypes.string_at(8)
elif sys.argv[1] == "libraries":
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    square, images = x.view(32, 32), x.view(4, 4, 8, 8)
    for use in (
        lambda: torch.conv2d(images, images),  # site: cudnn
        lambda: square @ square,  # site: cublas
        lambda: torch.distributed.all_reduce(x),  # site: nccl
    ):
        try:
            use()
            print("done")
        except RuntimeError as error:
            print(repr(error))
else:
    kept = []
    try:
        for _ in range(8):
            kept.append(torch.empty(64 << 20, dtype=torch.uint8, device="cuda"))  # site: refused
    except torch.OutOfMemoryError:
        print("kept", len(kept), int(x.cpu().sum()))
