import torch
from markers import markers

with markers():
    x = torch.arange(1024.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = (x.sin() * 3).cumsum(0)
    for _ in range(10):
        x += 1
        graph.replay()
        print(y[7].item().hex())
