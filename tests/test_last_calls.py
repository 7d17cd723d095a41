"""After a death by a signal, or during a hang: where each thread was, and what it did last."""

import os
import re
import signal

import pytest
from harness import (
    BUILD,
    LIVES,
    SAXPY,
    TIMEOUT,
    children_of,
    culens,
    eventually,
    leads_to,
    marked,
    read_until,
    record,
    report,
    start,
)

PROGRAM = BUILD / "tests/last_calls"
SOURCE = "tests/programs/last_calls.c"
SECOND = 10**9


def section(*options):
    text = culens("report", *options, "out.culens").stdout
    return re.search(r"^Last calls.*\n((?:.+\n)*)", text, re.M)[1].splitlines()


def named(calls):
    return [call["name"] for call in calls]


def hanging(*words, options=()):
    process = start("run", "-o", "out.culens", *options, "--", PROGRAM, *words)
    read_until(process.stdout, "blocked\n")
    return process


def once_stuck(count):
    """The threads, once that many have waited for a second. Starting up can take as long."""

    def check():
        threads = report("out.culens")["threads"]
        waiting = (x for x in threads if named(x["in_flight"]) == ["cuStreamSynchronize"])
        return sum(x["elapsed_ns"] > SECOND for x in waiting) == count and threads

    return eventually(check)


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_a_crash_shows_each_threads_last_calls_and_the_one_in_flight(options):
    done, summary = record(PROGRAM, "crash", 2, options=options, status=-signal.SIGSEGV)
    main, *others = summary["threads"]
    (in_flight,) = main["in_flight"]
    assert main["tid"] == main["pid"] and in_flight["result"] is None
    assert (in_flight["name"], in_flight["args"].keys()) == ("cuCtxGetDevice", {"device"})
    allocation, launch = main["last_calls"][-2:]
    assert (launch["kernel"], launch["params"]) == ("store", [allocation["args"]["dptr"]])
    assert leads_to(launch["stack"], SOURCE, "launch")

    assert len(others) == 2
    for number, thread in zip([1, 0], others, strict=True):
        fills = [(int(x["args"]["uc"], 16), x["args"]["N"]) for x in thread["last_calls"]]
        assert fills == [(number, n) for n in range(93, 101)] and not thread["in_flight"]
        assert leads_to(thread["last_calls"][-1]["stack"], SOURCE, "fill")

    (line,) = marked(SOURCE, "launch")
    for text in done.stderr, "\n".join(section()):
        assert re.search(r"was in cuCtxGetDevice for .*; killed by SIGSEGV", text)
        assert re.search(rf"cuLaunchKernel\(store, .*, from launch \(.*:{line}\)", text)
        assert "cuCtxGetDevice(device=0x8) <unfinished ...>" in text
        assert text.count("N=100) = CUDA_SUCCESS") == 2


def test_many_threads_make_a_short_report():
    done, summary = record(PROGRAM, "crash", 100, status=-signal.SIGSEGV)
    assert len(summary["threads"]) == 101
    assert len(done.stderr.splitlines()) < 20 and "97 more threads, 0 in a call" in done.stderr
    assert len(section()) < 35 and "91 more threads" in section()[-1]
    assert sum("N=100)" in line for line in section("--all")) == 100


@pytest.mark.parametrize("ended", [0, 1000])
def test_threads_that_have_ended_are_left_out(ended):
    _, summary = record(PROGRAM, "abort_alone", ended, status=-signal.SIGABRT)
    (main,) = summary["threads"]
    last = main["last_calls"][-1]
    assert (last["result"], main["in_flight"]) == ("CUDA_ERROR_INVALID_VALUE", [])
    assert "2048" in last["log"][0]
    assert re.fullmatch(r".* was in no recorded call for .*; killed by SIGABRT", section()[0])


@pytest.mark.any_driver
def test_a_launch_is_never_named_for_a_later_kernel_with_its_handle():
    _, summary = record(PROGRAM, "reload", status=-signal.SIGABRT)
    first, second = (x for x in summary["threads"][0]["last_calls"] if "kernel" in x)
    reused = first["args"]["f"] == second["args"]["f"]
    assert (first["kernel"], second["kernel"]) == (None if reused else "store", "empty")


def test_a_program_that_exits_has_none_even_if_a_call_failed():
    done, summary = record(SAXPY)
    assert summary["threads"] == [] and " was in " not in done.stderr
    assert "Last calls" not in culens("report", "out.culens").stdout


def test_only_the_process_that_died_is_shown():
    _, summary = record("sh", "-c", f"{LIVES} calls 1; exec {PROGRAM} abort_alone", status=-6)
    assert [x["pid"] for x in summary["threads"]] == [summary["processes"][1]["pid"]]


def test_a_recording_that_stopped_early_does_not_know_the_last_calls():
    options = {"options": ["--min-free", "1000 PiB"], "status": -signal.SIGSEGV}
    done, summary = record(PROGRAM, "crash", **options)
    assert summary["threads"] == [] and "was in cuCtxGetDevice" in done.stderr


@pytest.mark.any_driver
def test_a_hang_shows_which_call_each_thread_is_in_and_for_how_long():
    process = hanging("hang", 2)
    threads = once_stuck(3)
    assert [named(x["in_flight"]) for x in threads] == [["cuStreamSynchronize"]] * 3
    assert all(x["in_flight"][0]["stack"][0]["line"] for x in threads)
    (main,) = (x for x in threads if x["tid"] == x["pid"])
    assert named(main["last_calls"])[-2:] == ["cuLaunchKernel", "cuLaunchHostFunc"]
    assert main["in_flight"][0]["args"]["hStream"] == main["last_calls"][-1]["args"]["hStream"]
    pattern = r"process \d+ has been in cuStreamSynchronize for [\d.]+ s$"
    assert sum(bool(re.search(pattern, line)) for line in section()) == 3

    # The time goes on though nothing else is recorded.
    longest = threads[0]["elapsed_ns"]
    eventually(lambda: report("out.culens")["threads"][0]["elapsed_ns"] > longest)
    process.communicate(b"\n", TIMEOUT)
    assert process.returncode == 0 and report("out.culens")["threads"] == []


@pytest.mark.any_driver
def test_a_hang_that_is_ended_by_a_signal():
    process = hanging("hang")
    once_stuck(1)
    os.kill(children_of(process)[0], signal.SIGTERM)
    errors = process.communicate(timeout=TIMEOUT)[1].decode()
    assert re.search(r"was in cuStreamSynchronize for [\d.]+ s; killed by SIGTERM", errors)
    assert "cuLaunchKernel(store, " in errors


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_a_hang_in_a_loop_of_polls(options):
    process = hanging("poll", options=options)
    eventually(lambda: [x["polling"] for x in report("out.culens")["threads"]] == ["cuStreamQuery"])
    eventually(lambda: section()[0].endswith(", while the process kept polling cuStreamQuery"))
    process.communicate(b"\n", TIMEOUT)
    assert process.returncode == 0
