"""Real programs on a real GPU: culens misses nothing, and changes nothing."""

import pytest
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import calls, culens, names, record, run
from oracle import assert_counts_equal_cuptis

from bench import machine

pytestmark = pytest.mark.any_driver
REPEATABLE = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0",
}
MODES = pytest.mark.parametrize("options", [[], ["--all-calls"]], ids=["default", "all-calls"])


def check_against_cupti_and_bare(command, options, kernel):
    cupti = machine.cupti()
    assert cupti, "libcupti was not found, and it is the oracle"
    env = REPEATABLE | cupti | {"CUPTI_TOOL_COUNTS": "cupti.txt"}
    traced, summary = record(*command, options=options, env=env)
    assert traced.stdout and traced.stdout == run(*command, env=REPEATABLE).stdout
    assert summary["complete"] and not summary["recordings"][0]["stand_in"]

    counts = assert_counts_equal_cuptis("out.culens", "cupti.txt")
    launches = calls("out.culens", "-e", "cuLaunchKernel*")
    assert all(launch["kernel"] and launch["params"] is not None for launch in launches)
    assert any(kernel in launch["kernel"] for launch in launches)
    print(f"{counts.total()} calls of {len(counts)} functions, {len(launches)} launches")
    print("not traced:", summary["recordings"][0]["not_traced"])
    return launches


@MODES
@pytest.mark.parametrize(
    ("workload", "package", "kernel"),
    [
        ("pytorch_training", "torchvision", "at::native::"),
        ("pytorch_graph", "torch", "elementwise_kernel"),
        ("jax_training", "jax", "fusion"),
        ("cupy_arrays", "cupy", "scale"),
        ("numba_kernels", "numba", "add"),
        ("triton_kernels", "triton", "double_it"),
    ],
)
def test_python_framework(workload, package, kernel, options):
    check_against_cupti_and_bare(python(workload, package), options, kernel)


@MODES
@pytest.mark.parametrize(
    "flag", ["--cudart=static", "--cudart=shared", "--default-stream=per-thread"]
)
def test_nvcc_program(flag, options):
    program = build_with_nvcc(WORKLOADS / "runtime.cu", flag)
    fill, saxpy, *_ = check_against_cupti_and_bare([program], options, "saxpy")
    assert (fill["kernel"], fill["params"][1]) == ("fill<float>", 1.5)
    assert saxpy["params"][:3] == [1 << 20, 2.0, fill["params"][0]]
    assert saxpy["name"].endswith("_ptsz") == ("per-thread" in flag)


def test_live_trace_of_pytorch_training():
    command = [*python("pytorch_training", "torchvision"), 3]
    traced = culens("trace", "--", *command, env=REPEATABLE)
    assert traced.stdout == run(*command, env=REPEATABLE).stdout
    assert names(traced.stderr).count("cuLaunchKernel") > 300
    assert "dropped" not in traced.stderr


def test_torch_profiler_still_gets_its_gpu_events():
    command = python("pytorch_profiler", "torch")
    traced, summary = record(*command)
    assert int(traced.stdout) == int(run(*command).stdout) >= 100
    assert sum(n for name, n in summary["calls"].items() if name.startswith("cuLaunch")) >= 100


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_data_loader_with_workers(start_method):
    traced, summary = record(*python("pytorch_loader", "torch"), start_method)
    assert int(traced.stdout) == 2 * sum(range(4096))
    assert summary["complete"] and summary["calls"]["cuMemcpyHtoDAsync_v2"] >= 128
