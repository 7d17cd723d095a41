"""Recordings from a real GPU, in format version 1. They must open, whole, in every release."""

import json
from pathlib import Path

from harness import FIXTURES, SAXPY, account, calls, culens, names, record, report
from oracle import assert_counts_equal_cuptis
from profiling import profile_of

REAL_SAXPY, PYTORCH = FIXTURES / "v1/saxpy.culens", FIXTURES / "v1/pytorch.culens"
LOSSES, LEAKS = FIXTURES / "v1/losses.culens", FIXTURES / "v1/leaks.culens"
CLOBBER, DISTRIBUTED = FIXTURES / "v1/clobber.culens", FIXTURES / "v1/distributed.culens"
PARAMS = FIXTURES / "v1/params.culens"


def place(finding):
    return Path(finding["stack"][0]["file"]).name, finding["stack"][0]["line"]


def test_the_trace_is_as_it_was():
    assert culens("trace", REAL_SAXPY).stdout == (FIXTURES / "v1/saxpy.txt").read_text()
    assert not report(REAL_SAXPY)["recordings"][0]["stand_in"]


def test_the_stand_in_answers_as_the_real_driver_did():
    def story(path, *options):
        # When the device is sampled is a matter of time.
        sampling = "!cuThreadExchangeStreamCaptureMode,cuCtxGetDevice,cuMemGetInfo"
        return [(x["name"], x["result"]) for x in calls(path, *options, "-e", sampling)]

    record(SAXPY, options=["--all-calls"])
    assert story("out.culens") == story(REAL_SAXPY)
    # The agent asks more about a failed launch than it does in that recording.
    asked = iter(story("out.culens", "--own-calls"))
    assert all(call in asked for call in story(REAL_SAXPY, "--own-calls"))


def test_pytorch_has_the_counts_that_cupti_saw():
    assert report(PYTORCH)["complete"]
    counts = assert_counts_equal_cuptis(PYTORCH, FIXTURES / "v1/pytorch.cupti.txt")
    assert counts["cuLaunchKernel"] > 500


def test_every_call_of_pytorch_decodes_and_every_launch_has_its_kernel():
    total = sum(report(PYTORCH)["calls"].values())
    assert len(calls(PYTORCH)) == len(names(culens("trace", "-v", PYTORCH).stdout)) == total
    launches = calls(PYTORCH, "-e", "cuLaunchKernel*")
    assert all(launch["params"] and not launch["kernel"].startswith("_Z") for launch in launches)


def test_a_list_of_losses_is_one_growth_at_its_python_line():
    summary = report(LOSSES)
    (growth,) = summary["findings"]
    assert summary["complete"] and (growth["rule"], growth["kind"]) == ("growth", "tensor")
    assert (growth["count"], growth["iterations"], growth["bytes_per_iteration"]) == (40, 40, 512)
    assert place(growth) == ("pytorch_memory.py", 19)


def test_the_peaks_are_those_that_pytorch_printed():
    own, device = json.loads(LOSSES.with_suffix(".json").read_text()), account(LOSSES)
    assert device["peak_pool_bytes"] == own["max_memory_reserved"]
    assert device["peak_tensor_bytes"] == own["max_memory_allocated"]
    assert device["capacity_bytes"] == own["mem_get_info"][1]


def test_leaks_through_the_runtime_have_their_lines():
    found = {x["kind"]: (x["rule"], x["count"], *place(x)) for x in report(LEAKS)["findings"]}
    lines = {"device": 62, "event": 72, "module": 82, "graph_memory": 94}
    assert found == {kind: ("leak", 100, "leaks.cu", line) for kind, line in lines.items()}


def test_searches_and_a_verbose_log_in_the_real_cudnn_have_their_lines():
    found = [x for x in report(CLOBBER)["findings"] if x["severity"] != "note"]
    assert [(x["rule"], x["severity"], x["bytes"], *place(x)) for x in found] == [
        ("search-clobber", "error", 4, "convolutions.c", 183),
        ("debug-logging", "warning", 125_200, "convolutions_logging.c", 42),
        ("search-clobber", "warning", 16_384, "convolutions_plans.c", 190),
    ]
    trace = culens("trace", "-e", "cudnnConvolutionForward", CLOBBER).stdout
    assert trace.count("beta=1.0, y=float[1,1,1,1]@0x7fe630e06c00)") == 2


def test_pytorchs_searches_and_collectives_are_readable_and_no_finding():
    summary = report("--all", DISTRIBUTED)
    assert summary["complete"]
    assert {(x["rule"], x["severity"]) for x in summary["findings"]} <= {("leak", "note")}
    trace = culens("trace", "-e", "cudnnBackendExecute", DISTRIBUTED).stdout
    assert len(names(trace)) == trace.count("executionPlan=convolution_") == 699
    assert "(x=float[8,3,32,32], dw=float[64,3,7,7], dy=float[8,64,16,16])" in trace
    reduced = [x["args"]["count"] for x in calls(DISTRIBUTED, "-e", "ncclAllReduce")]
    assert reduced == [11_181_642, 1]


def test_named_parameters_and_kernels_over_the_limit():
    advect, fill = calls(PARAMS, "-e", "%launch")
    assert [x["name"] for x in advect["named_params"]] == ["n", "alpha", "grid", "scheme", "last"]
    assert advect["named_params"][2]["value"]["level"] == -3
    assert fill["named_params"][1] == {"name": "value", "type": "short", "value": -7}
    findings = report(PARAMS)["findings"]
    assert [(x["rule"], x["call"], x["bytes"], x["kernels"][0]["limit"]) for x in findings] == [
        ("param-overflow", "nvrtcCompileProgram", 40008, 32764),
        ("param-overflow", "cuModuleLoadData", 4356, 4352),
    ]
    assert list(map(place, findings)) == [("too_large.py", 13), ("overflow.c", 45)]


def test_a_loader_that_is_ahead_of_a_busy_gpu_leaks_no_pinned_memory():
    """Recorded beside a dozen other programs, so that no batch's block came back in time."""
    lagging = FIXTURES / "v1/lagging.culens"
    summary = report(lagging)
    assert summary["calls"]["cuMemHostAlloc"] > 60 and summary["findings"] == []


def test_each_launch_of_timed_training_has_its_kernel_and_its_range():
    path = FIXTURES / "v1/timed.culens"
    profile, summary = profile_of(path), report(path)
    launches = sum(n for name, n in summary["calls"].items() if name.startswith("cuLaunchKernel"))
    assert (profile["kernel_count"], profile["unlinked"]) == (launches, 0) and launches == 8198
    ranges = {x["name"]: x for x in profile["ranges"]}
    parts = [ranges[name] for name in ("backward", "forward", "update", "load")]
    assert parts == profile["ranges"][1:5] and {x["count"] for x in parts} == {25}
    assert sum(x["gpu_ns"] for x in parts) == ranges["step"]["gpu_ns"]
    backward = max(profile["lines"], key=lambda x: x["gpu_ns"])
    assert "ConvolutionBackward0" in backward["stack"][0]["function"]
    assert [(x["rule"], x["count"]) for x in summary["findings"]] == [("growth", 25)]


def test_real_programs_get_their_verdicts():
    devices = profile_of(FIXTURES / "v1/bounds.culens")["devices"]
    bounds = ["launches", "synchronisation", "gpu", "pageable-copies", "host", "gpu"]
    assert [x["verdict"]["bound"] for x in devices] == bounds


def test_a_trimmed_file_has_the_findings_of_processes_whose_calls_are_gone():
    summary = report(FIXTURES / "v1/trimmed.culens")
    horizon = summary["recordings"][0]["calls_from_ns"]
    assert summary["complete"] and sum(summary["calls"].values()) == 2_256_652
    assert {x["rule"]: (x["count"], place(x)) for x in summary["findings"]} == {
        "search-clobber": (1, ("convolutions.c", 184)),
        "async-fault": (1, ("pytorch_failing.py", 48)),
        "growth": (400, ("pytorch_memory.py", 19)),
    }
    assert horizon // 1000 == 19_249_928 and summary["processes"][2]["start_ns"] < horizon


def test_a_rank_that_skipped_a_collective_of_the_real_nccl():
    summary = report(FIXTURES / "v1/hang.culens")
    (hang,), (job,) = summary["findings"], summary["jobs"]
    assert (hang["rule"], hang["severity"]) == ("hang", "error")
    assert (hang["ranks"], hang["waiting_ranks"]) == ([1], [0])
    assert place(hang) == ("pytorch_ranks.py", 52) and job["launcher"] == "torchrun"
    # Its watchdog polled all the while, but rank 0 was waiting and not slow.
    assert {x["kind"]: x["ranks"] for x in job["odd"]} == {"died-first": [0], "finding": [1]}
