"""Threads, processes and the hot path."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from harness import (
    BUILD,
    HOT_PATH,
    LIVES,
    SANITIZED,
    TIMEOUT,
    calls,
    culens,
    eventually,
    read_until,
    record,
    report,
    start,
)


def is_idle(pid):
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return all(stat.read_text().rpartition(") ")[2].startswith("S") for stat in stats)


def resident_kib(pid):
    """Once it has caught up: on a busy machine, naming the first frames takes several tenths."""
    eventually(lambda: is_idle(pid))
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def run_in_tenths(scenario, number):
    """Checks that the memory of both the program and culens is flat. Returns the report."""
    process = start("run", "-o", "out.culens", "--", LIVES, scenario, number)
    program, recorder = [], []
    for _ in range(10):
        program.append(int(read_until(process.stdout, "measure\n").split()[0]))
        recorder.append(resident_kib(process.pid))
        process.stdin.write(b"\n")
    assert process.wait(TIMEOUT) == 0
    assert program[-1] - program[1] < 512, program
    # The sanitizer's allocator holds on to what is freed.
    assert SANITIZED or recorder[-1] - recorder[2] < 2048, recorder
    return report("out.culens")


@pytest.mark.any_driver
def test_sixteen_threads():
    summary = run_in_tenths("sixteen_threads", 200_000)
    assert summary["dropped"] == 0
    assert summary["calls"]["cuCtxSetCurrent"] == 16 * 200_000 + 1
    assert summary["calls"]["cuCtxGetDevice"] == 16 * 200_000


def test_ten_thousand_short_lived_threads():
    summary = run_in_tenths("short_threads", 10_000)
    assert (summary["calls"]["cuCtxGetDevice"], summary["dropped"]) == (30_000, 0)
    by_thread = Counter(call["tid"] for call in calls("out.culens", "-e", "cuCtxSetCurrent"))
    assert by_thread.pop(summary["processes"][0]["pid"]) == 1
    # The kernel may give a thread's number out again.
    assert by_thread.total() == 30_000 and all(count % 3 == 0 for count in by_thread.values())


def test_threads_are_merged_in_order_of_time():
    record(LIVES, "sixteen_threads", 2000, options=["--all-calls"])
    traced = calls("out.culens")
    starts = [call["start_ns"] for call in traced]
    by_thread = {}
    for call in traced:
        assert call["start_ns"] >= by_thread.get(call["tid"], 0)
        by_thread[call["tid"]] = call["start_ns"] + call["duration_ns"]
    # A thread that loses its core just after reading the clock is late, once for each call open.
    assert sum(a > b for a, b in pairwise(starts)) <= 16 * 10
    assert len(traced) == 3 + 16 * 4000


def test_calls_from_thread_destructors_do_not_use_up_the_rings():
    _, summary = record(LIVES, "calls_in_destructors", 1500)
    assert (summary["calls"]["cuCtxGetDevice"], summary["dropped"]) == (1500 * 5, 0)


def test_calls_from_a_signal_handler_are_recorded_or_counted_as_dropped():
    done, summary = record(LIVES, "interrupted", 1_000_000)
    assert summary["calls"]["cuCtxSetCurrent"] == 1_000_001
    assert summary["calls"].get("cuStreamSynchronize", 0) + summary["dropped"] == int(done.stdout)


@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_the_hot_path_makes_no_allocation(options):
    done, summary = record(HOT_PATH, "allocations", 200_000, options=options)
    warm_up, after = map(int, re.findall(r"\d+", done.stdout))
    assert warm_up > 0, "the counter is not being called"
    assert after == 0
    assert summary["calls"]["cuLaunchKernel"] == 200_001


@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_the_hot_path_makes_no_system_call(options):
    done, summary = record(HOT_PATH, "system_calls", 500, options=options, status=None)
    if done.returncode == 77:
        pytest.skip("seccomp is not available")
    assert (done.returncode, summary["calls"]["cuLaunchKernelEx"]) == (0, 501)


@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_errno_is_kept(options):
    record(LIVES, "keep_errno", options=options)


@pytest.mark.any_driver
def test_polls_are_counted_and_each_first_success_is_recorded():
    _, summary = record(LIVES, "polls", 500)
    assert (summary["calls"]["cuEventQuery"], summary["failed_calls"]) == (2000, [])
    polls = calls("out.culens", "-e", "cuEventQuery")
    assert [(call["result"], call["timed"]) for call in polls] == [("CUDA_SUCCESS", False)] * 2


@pytest.mark.any_driver
@pytest.mark.parametrize("raw", [0, 1], ids=["fork", "raw system call"])
def test_each_child_of_a_fork_is_a_process_of_its_own(raw):
    _, summary = record(LIVES, "forks", raw)
    parent, *children = summary["processes"]
    assert parent["calls"] == 3 + 10
    assert sorted((x["status"], x["calls"]) for x in children) == [(1, 100), (2, 200), (3, 300)]
    assert {child["parent"] for child in children} == {parent["pid"]}


def test_a_child_that_is_killed():
    _, summary = record(LIVES, "child_is_killed")
    assert [(x["ending"], x["signal"]) for x in summary["processes"]] == [("killed", "SIGKILL")]


def test_exec_starts_another_image_with_the_same_pid():
    processes = record(LIVES, "exec", 2)[1]["processes"]
    assert len({process["pid"] for process in processes}) == 1
    processes.sort(key=lambda process: process["start_ns"])
    assert [(x["ending"], x["calls"]) for x in processes] == [("exec", 7)] * 2 + [("exited", 7)]


def test_children_of_a_shell():
    script = f"for i in $(seq 100); do {LIVES} exit_at_once $i 2>/dev/null & done; wait"
    _, summary = record("sh", "-c", script)
    assert sorted(process["status"] for process in summary["processes"]) == list(range(1, 101))
    assert summary["calls"]["cuCtxGetDevice"] == 100_000


@pytest.mark.any_driver
def test_a_program_that_closes_its_descriptors_and_clears_its_environment():
    assert record(LIVES, "daemonise", 100)[1]["calls"]["cuCtxGetDevice"] == 200


def test_a_process_that_lives_on_is_named_and_runs_on():
    process = start("run", "-o", "out.culens", "--", LIVES, "outlive")
    assert process.wait(TIMEOUT) == 0
    (survivor,) = report("out.culens")["processes"]
    assert survivor["ending"] == "running"
    output, errors = process.communicate(b"\n", TIMEOUT)
    assert f"process {survivor['pid']} ".encode() in errors and b"still running" in errors
    assert output == b"alone\ndone\n"
    assert "still running" in culens("report", "out.culens").stdout


def test_launches_stay_on_the_hot_path_with_a_driver_that_cannot_name_kernels():
    driver = (BUILD / "standin/libcuda.so.1").read_bytes()
    for name in (b"cuFuncGetName", b"cuKernelGetName"):
        driver = driver.replace(name, name.upper())
    Path("libcuda.so.1").write_bytes(driver)
    done, summary = record(HOT_PATH, "system_calls", 500, env={"LD_LIBRARY_PATH": "."}, status=None)
    if done.returncode == 77:
        pytest.skip("seccomp is not available")
    assert (done.returncode, summary["calls"]["cuLaunchKernel"]) == (0, 501)
    launch = calls("out.culens", "-e", "%launch")[-1]
    assert (launch["kernel"], launch["params"]) == ("saxpy", None)
