"""Training as most people set it up for speed: cuDNN's search on, and gradients through NCCL."""

import os
import sys

import torch
import torchvision

os.environ["NCCL_SOCKET_IFNAME"] = "lo"
torch.manual_seed(0)
torch.backends.cudnn.benchmark = True
store = torch.distributed.HashStore()
torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
model = torchvision.models.resnet18(num_classes=10).cuda()
model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for step in range(int(sys.argv[1])):
    images = torch.randn(8, 3, 32, 32, device="cuda")
    optimizer.zero_grad()
    with torch.autocast("cuda", enabled=bool(step % 2)):
        loss = model(images).square().mean()
    loss.backward()
    optimizer.step()
    torch.distributed.all_reduce(loss.detach())
print(loss.isfinite().item())
torch.distributed.destroy_process_group()
