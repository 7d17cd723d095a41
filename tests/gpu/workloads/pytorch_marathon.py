"""Healthy training for so many seconds, after one mistake. Prints its steps."""

import contextlib
import sys
import time

import torch
import torchvision

model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
with contextlib.suppress(torch.OutOfMemoryError):
    torch.empty(1 << 40, device="cuda")  # site: too much


def step():
    images = torch.randn(8, 3, 32, 32, device="cuda")
    labels = torch.randint(10, (8,), device="cuda")
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


# The first steps load and choose kernels, which can take many seconds.
for _ in range(20):
    step()
torch.cuda.synchronize()
steps, end = 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    step()
    steps += 1
torch.cuda.synchronize()
print(steps)
