"""Leaks and growth in real programs on a real GPU, and silence on healthy ones."""

import json
import re

import pytest
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import MIB, account, culens, leads_to, record, run

from bench import machine

pytestmark = pytest.mark.any_driver
HOST = pytest.mark.parametrize("options", [[], ["--host"]], ids=["default", "host"])
BACKENDS = {
    "native": {},
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
}
# Tests share the GPU, and JAX would take three quarters of it.
SMALL_POOL = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.02"}
LEAKS = "tests/gpu/workloads/leaks.cu"


def assert_healthy(command, options, env):
    done, summary = record(*command, options=options, env=env)
    assert summary["complete"] and summary["findings"] == [], done.stderr
    return done, summary


@HOST
@pytest.mark.parametrize("backend", BACKENDS)
def test_healthy_training_and_pytorchs_own_peaks(backend, options):
    command = [*python("pytorch_memory", "torchvision"), "healthy"]
    done, summary = assert_healthy(command, options, BACKENDS[backend])
    own, device = json.loads(done.stdout), account("out.culens")
    print(own, {key: device[key] for key in ("peak_pool_bytes", "peak_tensor_bytes", "peak")})
    assert summary["closed_pools"] == []
    assert device["peak_pool_bytes"] == own["max_memory_reserved"]
    assert device["peak_tensor_bytes"] == own["max_memory_allocated"]
    assert device["capacity_bytes"] == own["mem_get_info"][1]


@HOST
@pytest.mark.parametrize(
    ("workload", "package", "closed_pool"),
    [
        ("pytorch_inference", "torch", None),
        ("pytorch_graph", "torch", None),
        ("pytorch_profiler", "torch", None),
        ("jax_training", "jax", "JAX"),
        ("jax_inference", "jax", "JAX"),
        ("cupy_arrays", "cupy", "CuPy"),
        ("cupy_inference", "cupy", "CuPy"),
        ("numba_kernels", "numba", None),
        ("triton_kernels", "triton", None),
    ],
)
def test_no_finding_for(workload, package, closed_pool, options):
    # Tuning eight shapes takes minutes of compiling under --host, and jax_training covers that.
    flags = {"XLA_FLAGS": "--xla_gpu_autotune_level=0"} if workload == "jax_inference" else {}
    done, summary = assert_healthy(python(workload, package), options, SMALL_POOL | flags)
    assert [pool["name"] for pool in summary["closed_pools"]] == [closed_pool] * bool(closed_pool)
    assert all(pool["setting"] in done.stderr for pool in summary["closed_pools"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_list_of_losses(backend):
    command = [*python("pytorch_memory", "torchvision"), "losses"]
    done, summary = record(*command, env=BACKENDS[backend])
    print(done.stderr)
    (growth,) = summary["findings"]
    assert (growth["rule"], growth["kind"], growth["count"]) == ("growth", "tensor", 300)
    assert leads_to(growth["stack"], "tests/gpu/workloads/pytorch_memory.py", "loss")
    assert growth["iterations"] == 300


@pytest.mark.parametrize("package", ["cupy", "torch"])
def test_a_stream_for_each_call_in_python(package):
    done, summary = record(*python("python_streams", package), package)
    print(done.stderr)
    (leak,) = summary["findings"]
    assert (leak["rule"], leak["kind"], leak["count"]) == ("leak", "stream", 200)
    assert leads_to(leak["stack"], "tests/gpu/workloads/python_streams.py", "stream")


def leaks(*flags):
    return build_with_nvcc(WORKLOADS / "leaks.cu", "-g", "-lcuda", *flags)


@pytest.mark.parametrize("cudart", ["static", "shared"])
def test_leaks_in_cpp(cudart):
    program = leaks(f"--cudart={cudart}")
    marks = {"device": "buffer", "event": "event", "module": "module"}
    marks |= {"graph_memory": "graph-memory"}
    for mode in ("loop", "phases"):
        done, summary = record(program, mode, 100)
        print(done.stderr)
        assert sorted(x["kind"] for x in summary["findings"]) == sorted(marks)
        for leak in summary["findings"]:
            assert (leak["rule"], leak["count"]) == ("leak", 100)
            assert leads_to(leak["stack"], LEAKS, marks[leak["kind"]])
    for options in ([], ["--host"]):
        assert_healthy([program, "healthy", 100], options, {})


def test_bad_frees_through_the_runtime():
    done, summary = record(leaks(), "bad-frees")
    print(done.stderr)
    marks = ["twice-second", "wrong-free", "interior-free"]
    assert [x["rule"] for x in summary["findings"]] == ["bad-free"] * 3
    assert all(any(leads_to(x["stack"], LEAKS, m) for x in summary["findings"]) for m in marks)


def test_compute_sanitizer_counts_the_same_device_leaks():
    sanitizer = machine.toolkit_program("compute-sanitizer")
    if not sanitizer:
        pytest.skip("compute-sanitizer is not installed")
    command = [leaks(), "buffers", 200]
    record(*command)
    summary = json.loads(culens("report", "--json", "--leaks=all", "out.culens").stdout)
    ours = [x for x in summary["findings"] if x["kind"] == "device"]
    log = run(sanitizer, "--leak-check", "full", "--print-limit", "0", *command, status=None).stdout
    theirs = re.search(r"LEAK SUMMARY: (\d+) bytes leaked in (\d+) alloc", log.replace(",", ""))
    assert (sum(x["bytes"] for x in ours), sum(x["count"] for x in ours)) == (
        int(theirs[1]),
        int(theirs[2]),
    )
    assert int(theirs[2]) == 200 + 100 + 1 and int(theirs[1]) > 116 * MIB
