"""With `crash`, dies by a signal after some work; with `recover`, allocates until that fails."""

import ctypes
import sys

import torch

x = torch.ones(1024, device="cuda")
if sys.argv[1] == "crash":
    x.mul_(2)  # site: last
    ctypes.string_at(8)
else:
    kept = []
    try:
        for _ in range(8):
            kept.append(torch.empty(64 << 20, dtype=torch.uint8, device="cuda"))  # site: refused
    except torch.OutOfMemoryError:
        print("kept", len(kept), int(x.cpu().sum()))
