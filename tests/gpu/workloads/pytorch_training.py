import sys

import torch
import torchvision
from markers import markers

torch.manual_seed(0)
torch.use_deterministic_algorithms(True)
with markers():
    model = torchvision.models.resnet18(num_classes=10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 30):
        images = torch.randn(8, 3, 32, 32).pin_memory().cuda(non_blocking=True)
        labels = torch.nn.functional.one_hot(torch.randint(10, (8,)), 10).float().cuda()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        print(loss.item().hex())
