"""PyTorch's pool, imitated as far as the agent can tell; tests/gpu has the real one."""

import sys
from pathlib import Path

import pytest
from harness import KIB, MIB, account, build, culens, memory, record, report
from profiling import profiled

REPORT = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
DECLARE = f'void report(void *, long, size_t, size_t, short device) __asm__("{REPORT}");'
C10 = DECLARE + "long heard; void report(void *p, long n, size_t a, size_t r, short d) { heard++; }"
ALLOCATOR = """
    static CUfunction kernel; static char *next, *end;
    void start(void) { start_cuda(); kernel = load_function("empty"); }
    void work(void) { launch_one(kernel, NULL, NULL); }
    void *take(long size) {
        if (next + size > end) { OK(cuMemAlloc_v2((void *)&next, 2 * MIB)); end = next + 2 * MIB; }
        report(next, size, 0, 0, 1);
        report(&next, size, 0, 0, 0);
        return (next += size) - size; }
    void give(void *address, long size) {
        report(address, -size, 0, 0, 1);
        if (address == next - size) next -= size; }"""
SCRIPT = """
import ctypes, sys
pool = ctypes.CDLL(sys.argv[1])
pool.take.restype = ctypes.c_void_p
SIZE = 256 * 1024
pool.start()
weights, losses = [pool.take(SIZE) for _ in range(20)], []
for step in range(400):
    loss = pool.take(SIZE)
    activation = pool.take(SIZE)
    pool.work()
    for tensor in [activation] + [loss] * (sys.argv[2] == "healthy"):
        pool.give(ctypes.c_void_p(tensor), SIZE)
print(ctypes.c_long.in_dll(pool, "heard").value)
"""
SIZE = 256 * KIB


def allocator(name="libc10_cuda.so", source=DECLARE + ALLOCATOR):
    build("libc10.so", C10)
    return build(name, source, "-Wl,--no-as-needed", "-lc10", "-lcuda", f"-Wl,-rpath={Path.cwd()}")


def train(mode, library=None):
    Path("train.py").write_text(SCRIPT)
    return record(sys.executable, "train.py", library or allocator(), mode)


def test_tensors_and_slack_add_up_to_the_device():
    done, summary = train("healthy")
    assert int(done.stdout) == 2 * 820 + 800, "the real function hears of everything"
    assert summary["findings"] == summary["closed_pools"] == []
    device = account("out.culens")
    assert (device["peak_tensor_bytes"], device["peak_pool_bytes"]) == (22 * SIZE, 6 * MIB)
    for when, tensors in (("peak", 22 * SIZE), ("end", 20 * SIZE)):
        parts = {key: device[when][key] for key in ("tensors", "pool_slack", "other", "rest")}
        assert list(parts.values()) == [tensors, 6 * MIB - tensors, 0, 256 * MIB]
        assert sum(parts.values()) == device[when]["total"]
    tensors = [x for x in device["sites"] if x["kind"] == "tensor"]
    held = {x["stack"][0]["line"]: (x["peak"]["count"], x["end"]["count"]) for x in tensors}
    assert held == {7: (20, 20), 9: (1, 0), 10: (1, 0)}


def test_under_profile_the_pool_is_closed_and_none_of_it_is_called_slack():
    Path("train.py").write_text(SCRIPT)
    profiled(sys.executable, "train.py", allocator(), "healthy")
    peak, summary = account("out.culens")["peak"], report("out.culens")
    assert (peak["tensors"], peak["pool_slack"], peak["other"]) == (0, 0, 6 * MIB)
    assert [x["setting"] for x in summary["closed_pools"]] == ["`culens run`"]
    assert not summary["findings"]


def test_kept_tensors_are_one_growth_though_the_pool_grows_too():
    (growth,) = train("losses")[1]["findings"]
    assert (growth["rule"], growth["kind"], growth["count"]) == ("growth", "tensor", 400)
    assert (growth["bytes_per_iteration"], growth["iterations"]) == (SIZE, 400)
    assert (Path(growth["stack"][0]["file"]).name, growth["stack"][0]["line"]) == ("train.py", 9)


def test_without_python_each_native_path_has_its_own_stack():
    source = """void start(void), work(void), *take(long), give(void *, long);
        #define PATH(name) __attribute__((noinline)) void name(void) { take(512); work(); }
        PATH(one) PATH(other)
        int main(void) { start(); for (int i = 0; i < 50; i++) { one(); other(); other(); } }"""
    program = build("program", source, "-g", allocator(), f"-Wl,-rpath={Path.cwd()}", "-lcuda")
    found = record(program)[1]["findings"]
    assert {x["stack"][0]["function"]: x["count"] for x in found} == {"one": 50, "other": 100}


@pytest.mark.parametrize(
    ("library", "name", "setting"),
    [
        ("site-packages/cupy/cuda/memory.so", "CuPy", "set_allocator(None)"),
        ("site-packages/jax_plugins/xla_cuda_plugin.so", "JAX", "XLA_PYTHON_CLIENT_ALLOCATOR"),
        ("libc10_cuda.so", "PyTorch", "PYTORCH_NO_CUDA_MEMORY_CACHING"),
    ],
)
def test_a_pool_that_cannot_be_seen_into_is_named_with_its_setting(library, name, setting):
    done, _ = train("healthy", allocator(library, "\n#define report(...)\n" + ALLOCATOR))
    (pool,) = memory("out.culens")["closed_pools"]
    assert (pool["name"], pool["bytes"]) == (name, 6 * MIB)
    for text in (done.stderr, culens("memory", "out.culens").stdout):
        assert f"cannot see into {name}'s pool" in text and setting in text
