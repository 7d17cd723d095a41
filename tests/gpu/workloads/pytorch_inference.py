"""Requests of varying length: caches fill, ours and the libraries', and then level off."""

import functools
import random

import torch

WIDTH = 128


@functools.cache
def causal_mask(length):
    return torch.ones(length, length, dtype=torch.bool, device="cuda").triu(1)


random.seed(0)
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, batch_first=True)
encoder = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).cuda().eval()
convolution = torch.nn.Conv1d(WIDTH, WIDTH, 3, padding=1).cuda().eval()
total = 0.0
with torch.inference_mode():
    for _ in range(1500):
        length = random.randrange(16, 116)
        features = convolution(torch.randn(1, WIDTH, length, device="cuda"))
        encoded = encoder(features.transpose(1, 2).contiguous(), mask=causal_mask(length))
        total += encoded.abs().mean().item()
print(causal_mask.cache_info().currsize, "lengths", total)
