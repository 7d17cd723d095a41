"""cuBLAS, cuBLASLt and NCCL on a real GPU, and PyTorch on all of the libraries."""

import functools

import pytest
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import MIB, call_lines, calls, culens, leads_to, of_rule, record, report, run
from libraries import real_library

pytestmark = pytest.mark.any_driver
SOURCE = "tests/gpu/workloads/libraries.cu"
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo"}


@functools.cache
def flags():
    found = []
    for path in map(real_library, ["libcublas.so.13", "libcublasLt.so.13", "libnccl.so.2"]):
        found += [f"-Xcompiler=-idirafter{path.parent.parent}/include"]
        found += [f"-Xlinker={path}", f"-Xlinker=-rpath={path.parent}"]
    return found


def traced(*words, env=None):
    command = [build_with_nvcc(WORKLOADS / "libraries.cu", "-g", *flags()), *words]
    done, summary = record(*command, env=LOOPBACK | (env or {}))
    assert env or done.stdout == run(*command, env=LOOPBACK).stdout
    assert summary["complete"] and summary["recordings"][0]["not_traced"] == []
    print(done.stderr[-3000:], summary["library_log"])
    return summary


def arguments(name, *keys):
    return [tuple(x["args"][key] for key in keys) for x in calls("out.culens", "-e", name)]


def found(summary):
    return [(x["rule"], x["call"]) for x in summary["findings"]]


def test_cublas():
    assert found(traced("blas")) == [("failed-call", "cublasSgemm_v2")]
    on_host, on_device, refused = arguments("cublasSgemm", "alpha", "beta")
    assert on_host == refused == (1.5, 0.25) and on_device[0].startswith("0x")
    assert arguments("cublasHgemm,cublasGemmEx", "alpha", "beta") == [(1.5, 0.25)] * 3
    assert arguments("cublasZgemm", "alpha") == [({"x": 1.5, "y": -2},)]
    assert arguments("cublasIsamax", "result") == [(5,), (None,)]
    assert all(x["depth"] for x in calls("out.culens", "-e", "%launch"))


def test_cublas_lt():
    summary = traced("lt")
    assert found(summary) == [("failed-call", "cublasLtMatmul")]
    assert [x["api"] for x in summary["library_log"]] == ["cublasLt"]
    first, second, _ = call_lines(culens("trace", "-e", "cublasLtMatmul", "out.culens").stdout)
    assert "alpha=1.5, A=float[32,32]:[1,32]@0x" in first and "alpha=0x" in second


def test_nccl():
    summary = traced("nccl")
    assert found(summary) == [("failed-call", "ncclBroadcast")]
    assert any("root" in x["message"] for x in summary["library_log"] if x["api"] == "nccl")
    assert arguments("ncclAllReduce", "count", "datatype", "op") == [
        (1024, "ncclFloat32", "ncclSum"),
        (1024, "ncclFloat32", "ncclMax"),
    ]


@pytest.mark.parametrize(
    ("scenario", "count", "kind", "mark"),
    [
        ("leak-blas", 30, "cublas_handle", "blas-handle"),
        ("leak-nccl", 6, "communicator", "communicator"),
    ],
)
def test_leaked_handles_are_charged(scenario, count, kind, mark):
    (finding,) = traced(scenario, count)["findings"]
    assert (finding["rule"], finding["kind"], finding["count"]) == ("leak", kind, count)
    assert finding["bytes"] > count * MIB and leads_to(finding["stack"], SOURCE, mark)


def test_leaks_of_cublas_lt():
    findings = traced("leak-lt")["findings"]
    assert [x["count"] for x in findings] == [100] * 3
    # cublasLtCreate gives the same handle each time.
    for mark in ("lt-operation", "lt-layout", "lt-preference"):
        assert any(leads_to(x["stack"], SOURCE, mark) for x in findings)


@pytest.mark.parametrize(("scenario", "mark"), [("log-blas", "blas-log"), ("log-lt", "lt-level")])
def test_verbose_logs_by_callback(scenario, mark):
    (finding,) = traced(scenario)["findings"]
    assert finding["rule"] == "debug-logging" and finding["count"] >= 100
    assert leads_to(finding["stack"], SOURCE, mark)


@pytest.mark.parametrize(("subsystems", "severity"), [("INIT", "note"), ("INIT,COLL", "warning")])
def test_nccl_debug(subsystems, severity):
    traced("nccl", env={"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": subsystems})
    assert [x["severity"] for x in of_rule("debug-logging", "--all")] == [severity]


@pytest.mark.parametrize("options", [[], ["--host"], ["--guard"]], ids=["default", "host", "guard"])
def test_pytorch_with_the_search_on_and_one_rank(options):
    done, summary = record(*python("pytorch_distributed", "torchvision"), 100, options=options)
    assert done.stdout == "True\n" and summary["complete"]
    assert summary["findings"] == [] and summary["recordings"][0]["not_traced"] == [], done.stderr
    assert not [x for x in report("--all", "out.culens")["findings"] if x["rule"] != "leak"]
    plans = call_lines(culens("trace", "-e", "cudnnBackendExecute", "out.culens").stdout)
    assert all("executionPlan=convolution_" in line for line in plans)
    assert any("(x=float[8,3,32,32], " in line for line in plans)
    assert any("=half[8,64,8,8]" in line for line in plans)
    assert summary["calls"]["ncclAllReduce"] > 100


def test_pytorch_with_the_variable_on():
    env = {"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": "cudnn.log"}
    done, summary = record(*python("pytorch_training", "torchvision"), 30, env=env)
    (finding,) = summary["findings"]
    print(done.stderr)
    with open("cudnn.log") as log:
        # A few come before the agent's callback is in place.
        assert 2 <= sum(line.startswith("I! ") for line in log) - finding["count"] <= 5
    assert not finding["memory_rose"]
