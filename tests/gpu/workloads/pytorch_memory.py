"""Training that is `healthy`, or that keeps all its `losses`. Prints PyTorch's own figures."""

import json
import sys

import torch
import torchvision

keeps_losses = {"healthy": False, "losses": True}[sys.argv[1]]
torch.manual_seed(0)
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
losses = []
for _ in range(int(sys.argv[2]) if sys.argv[2:] else 300):
    images = torch.randn(8, 3, 32, 32, device="cuda")
    labels = torch.randint(10, (8,), device="cuda")
    optimizer.zero_grad()
    logits = model(images)
    loss = torch.nn.functional.cross_entropy(logits, labels)  # site: loss
    loss.backward()
    optimizer.step()
    if keeps_losses:
        losses.append(loss)

torch.cuda.synchronize()
figures = {
    "max_memory_reserved": torch.cuda.max_memory_reserved(),
    "max_memory_allocated": torch.cuda.max_memory_allocated(),
    "mem_get_info": torch.cuda.mem_get_info(),
}
print(json.dumps(figures))
