import sys

import torch

if __name__ == "__main__":
    total = torch.zeros((), device="cuda")
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(torch.arange(4096.0)),
        batch_size=64,
        num_workers=3,
        pin_memory=True,
        multiprocessing_context=sys.argv[1],
    )
    for _ in range(2):
        for (batch,) in loader:
            total += batch.cuda(non_blocking=True).sum()
    print(int(total.item()))
