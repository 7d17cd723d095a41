"""A test suite for `pytest --culens`: twenty healthy tests, and two that leak."""

import functools
import io

import pytest
import torch
from torch import nn

LOSSES, CACHE = [], {}


def random(*shape):
    return torch.randn(*shape, device="cuda")


def small_network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)]
    return nn.Sequential(*layers).cuda()


@pytest.fixture(scope="module")
def model():
    return small_network()


@functools.cache
def positions():
    return torch.arange(1024, device="cuda")


def gelu_and_sum(x):
    return nn.functional.gelu(x * 2).sum()


def test_elementwise():
    assert (random(100).abs() + 1).min() >= 1


def test_cublas():
    assert (random(64, 64) @ random(64, 64)).isfinite().all()


def test_cublaslt_in_half():
    layer = nn.Linear(128, 128).cuda().half()
    assert layer(random(16, 128).half()).shape == (16, 128)


def test_cudnn_convolution():
    assert nn.Conv2d(3, 16, 3).cuda()(random(4, 3, 32, 32)).shape == (4, 16, 30, 30)


def test_cudnn_benchmark():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        nn.Conv2d(8, 8, 3).cuda()(random(4, 8, 28, 28)).sum().backward()


def test_cudnn_lstm():
    output, _ = nn.LSTM(16, 16, 2, dropout=0.1).cuda()(random(5, 3, 16))
    output.sum().backward()


def test_compile():
    x = random(256)
    torch.testing.assert_close(torch.compile(gelu_and_sum)(x), gelu_and_sum(x))


def test_compiled_module():
    layer = torch.compile(nn.Sequential(nn.Linear(32, 32), nn.Tanh()).cuda())
    layer(random(8, 32)).sum().backward()


def test_backward_on_a_shared_model(model):
    model.zero_grad()
    model(random(2, 3, 8, 8)).sum().backward()


def test_training():
    network = small_network()
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(10):
        optimizer.zero_grad()
        network(random(2, 3, 8, 8)).square().mean().backward()
        optimizer.step()


def test_autocast(model):
    with torch.autocast("cuda"), torch.no_grad():
        assert model(random(2, 3, 8, 8)).dtype == torch.float16


def test_attention():
    q = random(2, 4, 64, 32).half()
    assert nn.functional.scaled_dot_product_attention(q, q, q).shape == q.shape


def test_a_product_on_a_new_stream():
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        random(64, 64) @ random(64, 64)
    stream.synchronize()


def test_events():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    random(1000).sort()
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) >= 0


def test_graph():
    x, graph = random(100), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    torch.testing.assert_close(y, x * 2)


def test_pinned_copy():
    assert torch.ones(1000).pin_memory().to("cuda", non_blocking=True).sum() == 1000


def test_fft_and_solver():
    torch.fft.rfft(random(256))
    torch.linalg.solve(random(16, 16) + 16 * torch.eye(16, device="cuda"), random(16))


def test_cached_table():
    assert positions()[5] == 5


def test_garbage_in_a_cycle():
    node = {"tensor": random(1000)}
    node["itself"] = node


def test_save_and_load(model):
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    small_network().load_state_dict(torch.load(file))


def test_leaks_a_product():
    x = random(64, 64)
    LOSSES.append(x @ x)  # site: product


def test_leaks_into_a_cache():
    CACHE[len(CACHE)] = torch.zeros(10, device="cuda")  # site: cache
