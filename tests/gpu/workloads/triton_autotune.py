"""An autotuned kernel that adds to its output: `unreset`, `reset`, `restored`; or `overwrites`."""

import sys

import torch
import triton
import triton.language as tl

COUNT = 1 << 16
CONFIGS = [triton.Config({"BLOCK": block}) for block in (128, 256, 1024)]
REMEDIES = {
    "unreset": {},
    "reset": {"reset_to_zero": ["total"]},
    "restored": {"restore_value": ["total"]},
    "overwrites": {},
}


@triton.autotune(CONFIGS, key=["count"], **REMEDIES[sys.argv[1]])
@triton.jit
def accumulate(total, x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total + at, tl.load(x + at, mask=at < count), mask=at < count)


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def assign(total, x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(x + at, mask=at < count), mask=at < count)


def grid(config):
    return (triton.cdiv(COUNT, config["BLOCK"]),)


kernel = assign if sys.argv[1] == "overwrites" else accumulate
x = torch.ones(COUNT, device="cuda")
for _ in range(2):
    total = torch.zeros(COUNT, device="cuda")
    kernel[grid](total, x, COUNT)  # site: autotune
    print(total[0].item())
