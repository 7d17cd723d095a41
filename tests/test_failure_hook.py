"""--on-failure, and the socket through which a program hears of its own failures."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    CULENS,
    OVERFLOW,
    ROOT,
    SAXPY,
    culens,
    eventually,
    leads_to,
    read_until,
    record,
    start,
)
from libraries import real_library

pytestmark = pytest.mark.any_driver
SOURCE = "tests/programs/overflow.c"
KEEP = "cat >> failures.jsonl"


def told():
    path = Path("failures.jsonl")
    return [json.loads(x) for x in path.read_text().splitlines()] if path.exists() else []


def watch(*command, hook=KEEP, options=(), **more):
    return record(*command, options=["--on-failure", hook, *options], **more)[0]


@pytest.mark.parametrize(
    ("way", "call"), [("module", "cuModuleLoadData"), ("library", "cuLibraryGetKernel")]
)
def test_a_load_that_fails_on_the_limit(way, call):
    watch(OVERFLOW, way, 4356)
    (failure,) = told()
    assert failure["schema"] == 1 and failure["skipped"] == 0
    assert [failure[key] for key in ("action", "call", "api", "error")] == [
        *("load", call, "driver", "CUDA_ERROR_INVALID_PTX")
    ]
    assert leads_to(failure["stack"], SOURCE, way)
    assert any("compil" in line for line in failure["log"])
    (kernel,) = failure["kernels"]
    assert (kernel["name"], kernel["size"], kernel["limit"]) == ("big", 4356, 4352)


def test_the_description_is_a_layout_and_the_hook_writes_to_stderr():
    done = watch(OVERFLOW, "module", 4356, hook=f"'{CULENS}' params --layout - | sed s/^/hook:/")
    assert done.stdout == "218\n"
    assert any(x.startswith("hook:") and "state" in x for x in done.stderr.splitlines())


def test_that_command_is_quiet_without_a_kernel_and_moves_no_total():
    hook = f"'{CULENS}' params --layout -"
    errors = watch(OVERFLOW, "otherwise", hook=hook).stderr
    without_findings = errors.split("culens: warning: failed-call")[0]
    assert "kernel" not in without_findings.replace("no kernel runs", "")
    assert "on-failure" not in errors
    program = ROOT / "tests/programs/compilers.py"
    done = watch(
        sys.executable, program, "nvrtc", real_library("libnvrtc.so.13"), "large", hook=hook
    )
    assert done.stderr.count("gives only the total") == 2 and "behind a pointer" not in done.stderr


def test_a_launch_is_told_while_the_program_runs_and_a_flood_of_repeats_only_once():
    with start("trace", "--level=error", "--log-file=log", "--on-failure", KEEP, "--",
               OVERFLOW, "launches", 20000) as process:  # fmt: skip
        read_until(process.stdout, "done\n")
        (failure,) = eventually(told)
        _, errors = process.communicate(b"\n")
    assert len(told()) == 1 and b"not run for 19999 more" in errors
    assert (failure["action"], failure["kernel"]) == ("launch", "saxpy")
    assert failure["args"]["blockDimX"] == 2048 and failure["params"] == [1024, 2.5, "0x0", "0x0"]
    assert leads_to(failure["stack"], SOURCE, "wide") and "2048" in "".join(failure["log"])
    layout = [(x["offset"], x["size"]) for x in failure["kernels"][0]["params"]]
    assert layout == [(0, 4), (4, 4), (8, 8), (16, 8)]


def test_distinct_failures_are_limited_to_a_burst_and_one_a_second():
    done = watch(OVERFLOW, "many", 100)
    failures = told()
    seconds = (failures[-1]["start_ns"] - failures[0]["start_ns"]) / 1e9
    assert 20 <= len(failures) <= 21 + seconds
    assert [x["kernels"][0]["size"] for x in failures[:20]] == list(range(5000, 5080, 4))
    assert f"not run for {100 - len(failures)} more" in done.stderr


def test_other_failed_loads_are_told_without_a_layout():
    watch(OVERFLOW, "otherwise")
    assert [(x["call"], x["kernels"]) for x in told()] == [
        *[("cuModuleLoadData", [])] * 2,
        ("cuModuleLoad", []),
    ]


def test_a_compilation_that_fails():
    program = ROOT / "tests/programs/compilers.py"
    watch(sys.executable, program, "nvrtc", real_library("libnvrtc.so.13"), "syntax")
    (failure,) = told()
    assert (failure["action"], failure["error"]) == ("compile", "NVRTC_ERROR_COMPILATION")
    assert "expected an expression" in failure["log"][0]
    assert leads_to(failure["stack"], "tests/programs/compilers.py", "nvrtc")


def test_a_healthy_program_never_runs_it():
    watch(OVERFLOW, "module", 4352)
    assert told() == []


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def blocks_interrupts(pid):
    mask = re.search(r"SigBlk:\t(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGINT - 1) & 1


def test_a_hook_that_hangs_holds_up_neither_the_program_nor_culens():
    hook = "sleep 1000 & echo $! >> pids; wait"
    done = watch(OVERFLOW, "many", 10, hook=hook, options=["--hook-timeout", "0.5"])
    assert done.stdout == "done\n" and "ran past --hook-timeout" in done.stderr
    assert "too slow" in done.stderr
    eventually(lambda: not any(map(is_running, Path("pids").read_text().split())))


def test_findings_come_before_the_wait_and_an_interrupt_ends_the_hook_too():
    hook = "echo $$ > pid.new; mv pid.new pid; exec sleep 1000"
    with start(
        "run", "--hook-timeout=1000", "--on-failure", hook, OVERFLOW, "module", 4356
    ) as process:
        read_until(process.stderr, "culens report")
        eventually(Path("pid").exists)
        eventually(lambda: blocks_interrupts(process.pid))
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert not is_running(Path("pid").read_text().strip())


def test_a_broken_hook_is_named_once_and_the_status_stays_the_programs():
    done = watch(OVERFLOW, "many", 3, hook="no-such-command")
    assert done.stderr.count("the command of --on-failure exited with 127") == 1


def test_the_hook_is_not_traced_and_gets_no_signal_blocked():
    watch(OVERFLOW, "module", 4356, hook="env > seen; grep SigBlk /proc/self/status >> seen")
    seen = Path("seen").read_text()
    assert "libculens-agent" not in seen and "SigBlk:\t0000000000000000" in seen


def test_bad_usage():
    assert "a command" in culens("run", "--on-failure", " ", SAXPY, status=125).stderr
    assert "not a recording" in culens("trace", "--on-failure", "x", "f", status=2).stderr


LISTENER = """
import os, socket, subprocess, sys
deaf, listener = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
for one in deaf, listener:
    one.connect(os.environ["CULENS_CHANNEL"] + "/failures")
subprocess.run([sys.argv[1], "module", "4356"], stdout=subprocess.DEVNULL)
listener.shutdown(socket.SHUT_WR)
sys.stdout.write(listener.makefile().read())
"""


def test_a_listener_gets_all_that_came_before_it_left():
    done, _ = record(sys.executable, "-c", LISTENER, OVERFLOW)
    (failure,) = map(json.loads, done.stdout.splitlines())
    assert failure["kernels"][0]["size"] == 4356 and leads_to(failure["stack"], SOURCE, "module")
