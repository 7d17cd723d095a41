"""Training that marks its epochs and asks for its findings. It keeps the third epoch's losses."""

import ctypes
import json

import culens
import torch
import torchvision

PR_SET_NAME = 15

ctypes.CDLL(None).prctl(PR_SET_NAME, b"trainer", 0, 0, 0)
model = torchvision.models.resnet18().cuda()
asked = [culens.report()]
optimizer, losses = torch.optim.SGD(model.parameters(), 0.01, 0.9), []
for epoch in range(4):
    culens.mark(f"epoch {epoch}")
    for _ in range(30 if epoch < 3 else 0):
        optimizer.zero_grad()
        loss = model(torch.randn(8, 3, 64, 64, device="cuda")).square().mean()  # site: loss
        loss.backward()
        optimizer.step()
        if epoch == 2:
            losses.append(loss.detach())
    asked.append(culens.report())
print(json.dumps([[finding.rule for finding in report.findings] for report in asked]))
