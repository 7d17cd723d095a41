"""For `pytest --culens`: caches that fill slowly, other frameworks, other kinds of leak."""

import random
import threading

import numpy as np
import pytest
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, TensorDataset

np.row_stack = np.vstack  # Numba still wants it.
KEPT = []


def noise(*shape):
    return torch.randn(*shape, device="cuda")


def test_graphs_of_a_compiler():
    compiled = torch.compile(lambda x: (x * 2).sin(), mode="reduce-overhead")
    for _ in range(4):
        compiled(noise(64))


def test_compiling_afresh():
    torch.compiler.reset()
    torch.compile(nn.Linear(8, 8).cuda())(noise(4, 8))


def test_a_new_shape_each_time():
    images = noise(random.randrange(1, 200), 3, random.randrange(8, 64), 16)
    nn.Conv2d(3, 4, 3).cuda()(images).sum().backward()


def test_a_product_on_a_new_thread():
    thread = threading.Thread(target=lambda: noise(32, 32) @ noise(32, 32))
    thread.start()
    thread.join()


def test_a_loader_that_forks_and_pins():
    for (batch,) in DataLoader(TensorDataset(torch.ones(64, 4)), 8, num_workers=2, pin_memory=True):
        batch.cuda(non_blocking=True)


def test_running_out_on_purpose():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 42, device="cuda")


def test_a_captured_product():
    x, stream, graph = noise(32, 32), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        x @ x
    with torch.cuda.graph(graph):
        x @ x
    graph.replay()


def test_a_process_group(tmp_path):
    distributed.init_process_group("nccl", f"file://{tmp_path}/store", rank=0, world_size=1)
    distributed.all_reduce(noise(8))
    distributed.destroy_process_group()


def test_the_profiler():
    with torch.profiler.profile():
        noise(8, 8) @ noise(8, 8)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    assert (cupy.ones((64, 64)) @ cupy.ones((64, 64))).sum().item() == 64**3


def test_numba():
    assert pytest.importorskip("numba.cuda").to_device(np.ones(100)).copy_to_host().sum() == 100


def test_numba_events():
    pytest.importorskip("numba.cuda").event().record()


def test_jax():
    ones = pytest.importorskip("jax.numpy").ones((8, 8))
    assert (ones @ ones).sum() == 8**3


def test_guilty_event():
    KEPT.append(torch.cuda.Event())
    KEPT[-1].record()


def test_guilty_pinned():
    KEPT.append(torch.ones(1 << 18).pin_memory())


def test_guilty_model():
    KEPT.append(nn.Linear(8, 8).cuda())


def test_guilty_cupy():
    KEPT.append(pytest.importorskip("cupy").ones(1 << 20))


def test_guilty_numba():
    KEPT.append(pytest.importorskip("numba.cuda").to_device(np.ones(100)))


def test_guilty_index():
    """Last, since the context is of no use afterwards."""
    noise(4)[torch.tensor([9], device="cuda")]
