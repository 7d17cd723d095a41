import torch
import triton
import triton.language as tl
from markers import markers


@triton.jit
def double_it(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, mask=at < count) * 2, mask=at < count)


with markers():
    x = torch.arange(1000.0, device="cuda")
    for _ in range(40):
        double_it[(4,)](x, 1000, BLOCK=256)
    print(x[999].item())
