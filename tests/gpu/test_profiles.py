"""Real programs under the real CUPTI, which culens must find by itself."""

from collections import Counter

import pytest
from failing_cases import CASES, PROGRAMS
from failing_checks import causes
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import calls, leads_to, record, report, run
from profiling import profile_of, profiled
from test_frameworks import REPEATABLE

pytestmark = pytest.mark.any_driver
SOURCE = "tests/gpu/workloads/pytorch_timed.py"
UNAIDED = {"CULENS_CUPTI": ""}


def timed(case):
    return [*python("pytorch_timed", "torchvision"), case]


def assert_whole(profile):
    assert profile["operations"] and not profile["unlinked"]
    for process in profile["processes"]:
        assert (process["dropped"], process["untimed"], process["gaps"]) == (0, 0, [])
        assert not process["cut_short"]


@pytest.mark.alone
def test_training_has_torch_profilers_kernels_and_time():
    count, ns = map(int, run(*timed("train-under-its-profiler")).stdout.split())
    _, profile = profiled(*timed("train"), env=UNAIDED)
    print(f"{profile['kernel_count']} kernels in {profile['kernel_ns']} ns; its: {count} in {ns}")
    assert_whole(profile)
    assert profile["kernel_count"] == count
    assert profile["kernel_ns"] == pytest.approx(ns, rel=0.03)
    ranges = {x["name"]: x for x in profile["ranges"] if not x["domain"]}
    parts = [ranges[name] for name in ("load", "forward", "backward", "update")]
    assert [x["count"] for x in parts] == [40] * 4 and ranges["log"]["count"] == 4
    assert sum(x["gpu_ns"] for x in parts) == ranges["step"]["gpu_ns"]
    assert ranges["backward"]["gpu_ns"] > ranges["forward"]["gpu_ns"]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("bound", "key", "site"),
    [
        ("launches", None, None),
        ("synchronisation", "wait_ns", "item"),
        ("gpu", "gpu_ns", "product"),
        ("pageable-copies", "wait_ns", "upload"),
    ],
)
def test_verdict(bound, key, site):
    done, profile = profiled(*timed(bound), env=UNAIDED)
    print(done.stderr)
    assert_whole(profile)
    assert [x["verdict"]["bound"] for x in profile["devices"]] == [bound]
    assert not site or leads_to(max(profile["lines"], key=lambda x: x[key])["stack"], SOURCE, site)


def test_graph_replays_are_tied_to_their_line():
    _, profile = profiled(*timed("replays"), env=UNAIDED)
    assert_whole(profile)
    assert [x["in_graphs"] for x in profile["kernels"] if "sin_kernel" in x["name"]] == [2000]
    (line,) = (x for x in profile["lines"] if x["call"] == "cuGraphLaunch")
    assert leads_to(line["stack"], SOURCE, "replay") and line["operations"] == 2000


@pytest.mark.alone
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_programs_own_profiler_works_and_the_gap_is_marked(framework):
    command = timed("profiler-midway") if framework == "torch" else python("jax_profiler", "jax")
    bare = [int(x) for x in run(*command, env=REPEATABLE).stdout.split()]
    done, profile = profiled(*command, env=REPEATABLE | UNAIDED)
    traced = [int(x) for x in done.stdout.split()]
    assert traced[::2] == bare[::2] and min(bare[::2]) >= 50
    assert traced[1::2] == pytest.approx(bare[1::2], rel=0.2)
    assert profile["kernel_count"] and profile["processes"][0]["gaps"]
    assert "another profiler had CUPTI" in done.stderr


@pytest.mark.parametrize(
    ("workload", "package"),
    [
        ("pytorch_training", "torchvision"),
        ("pytorch_graph", "torch"),
        ("jax_training", "jax"),
        ("cupy_arrays", "cupy"),
        ("numba_kernels", "numba"),
        ("triton_kernels", "triton"),
    ],
)
def test_a_framework_is_unchanged_and_each_launch_has_its_time(workload, package):
    command = python(workload, package)
    done, summary = record(*command, options=["--gpu-times"], env=REPEATABLE)
    assert done.stdout == run(*command, env=REPEATABLE).stdout
    assert summary["complete"] and not summary["findings"]
    profile = profile_of("out.culens")
    assert_whole(profile)
    if not summary["calls"].get("cuGraphLaunch"):
        launched = Counter(x["kernel"] for x in calls("out.culens", "-e", "cuLaunchKernel*"))
        ran = sum((Counter({x["name"]: x["count"]}) for x in profile["kernels"]), Counter())
        assert ran == launched


@pytest.mark.parametrize("case", ["graphs", "reduce-overhead", "threads"])
def test_captures_and_threads_survive_the_flushes(case):
    _, profile = profiled(*python("pytorch_healthy", "torch"), case, env=UNAIDED)
    assert_whole(profile)
    assert not report("out.culens")["findings"]


def test_nccl_is_timed():
    _, profile = profiled(*python("pytorch_distributed", "torch"), 1, env=UNAIDED)
    assert_whole(profile)
    assert not report("out.culens")["findings"]


@pytest.mark.parametrize("flag", ["--cudart=static", "--default-stream=per-thread"])
@pytest.mark.parametrize("options", [[], ["--host"]])
def test_nvcc_program(flag, options):
    program = build_with_nvcc(WORKLOADS / "runtime.cu", flag)
    _, summary = record(program, options=["--gpu-times", *options])
    profile = profile_of("out.culens")
    assert_whole(profile)
    assert {"saxpy", "fill<float>"} <= {x["name"] for x in profile["kernels"]}
    assert [x["rule"] for x in summary["findings"]] == ["launch-config"]


@pytest.mark.parametrize(
    "rule", ["async-fault", "capture-broken", "capture-missed", "stale-pointer", "fork-after-init"]
)
@pytest.mark.parametrize("in_python", [False, True])
def test_a_program_that_fails_does_so_alike_with_gpu_times(rule, in_python):
    cases = (x for x in CASES if x.rule == rule and x.source.endswith(".py") == in_python)
    case = next(cases, None) or pytest.skip("there is no such program")
    if in_python:
        command = python(case.program.removesuffix(".py"), "torch")
    else:
        command = [build_with_nvcc(WORKLOADS / case.source, *PROGRAMS[case.program][2:])]
    command += case.command.split()[1:]
    done, summary = record(*command, options=["--gpu-times"], status=None)
    assert done.returncode == run(*command, status=None).returncode
    assert causes(summary) == [(case.severity, rule)]
