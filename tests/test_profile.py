"""`culens profile` on work whose times are known."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    FIXTURES,
    MIB,
    REAL_DRIVER,
    build,
    calls,
    children_of,
    culens,
    events,
    eventually,
    leads_to,
    read_until,
    record,
    report,
    start,
)
from libraries import CONVOLUTIONS, environment_for_cudnn
from profiling import TIMED, WITH_CUPTI, profile_of, profiled

SOURCE = "tests/programs/timed.c"
US = 1000
any_driver = pytest.mark.any_driver


def on_a_quiet_device(test):
    """Another process's kernels would take turns with these, and stretch them."""
    return any_driver(pytest.mark.alone(test))


def about(ns):
    """A real kernel also takes a moment to start and to end."""
    return pytest.approx(ns, rel=0.06 if REAL_DRIVER else 0.01)


def line_at(profile, mark):
    (found,) = (x for x in profile["lines"] if x["stack"] and leads_to(x["stack"], SOURCE, mark))
    return found


@on_a_quiet_device
@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_kernels_copies_and_replays_have_their_times_and_lines(clock):
    done, profile = profiled(TIMED, "mixed", env={"CULENS_CLOCK": clock})
    assert done.stdout == "done\n"
    assert (profile["kernel_count"], profile["operations"], profile["unlinked"]) == (125, 131, 0)
    lengthy, brief = profile["kernels"]
    assert (lengthy["name"], lengthy["symbol"], lengthy["count"]) == ("lengthy", "_Z7lengthyi", 10)
    times = [lengthy[f"{x}_ns"] for x in ("min", "median", "p99", "total")]
    assert times == about([2000 * US, 2400 * US, 2900 * US, 24500 * US])
    assert (brief["count"], brief["in_graphs"], brief["median_ns"]) == (115, 15, about(50 * US))

    copies = {(x["from"], x["to"]): (x["count"], x["bytes"]) for x in profile["copies"]}
    assert copies == {
        ("pinned", "device"): (4, 16 * MIB),
        ("device", "pageable"): (1, 4 * MIB),
        (None, "device"): (1, 4 * MIB),
    }
    for copy in profile["copies"]:
        assert copy["bytes_per_second"] == pytest.approx(copy["bytes"] / copy["total_ns"] * 1e9)

    marks = ("brief", "lengthy", "replay")
    assert [line_at(profile, x)["operations"] for x in marks] == [100, 10, 15]
    assert line_at(profile, "lengthy")["gpu_ns"] == lengthy["total_ns"]
    assert [line_at(profile, x)["waits"] for x in ("await", "readback", "brief")] == [1, 1, 0]
    (device,) = profile["devices"]
    all_work = profile["kernel_ns"] + sum(x["total_ns"] for x in profile["copies"])
    assert device["busy_ns"] == about(all_work)
    assert device["busy_ns"] + device["idle_ns"] == device["end_ns"] - device["start_ns"]


@any_driver
def test_the_device_is_on_the_clock_of_the_calls():
    _, profile = profiled(TIMED, "gpu", 100)
    first, *_ = calls("out.culens", "-e", "cuLaunchKernel")
    (wait,) = calls("out.culens", "-e", "cuStreamSynchronize")
    (device,) = profile["devices"]
    assert first["start_ns"] - 20 * US < device["start_ns"] < wait["start_ns"]
    assert wait["start_ns"] < device["end_ns"] < wait["start_ns"] + wait["duration_ns"] + 20 * US


@on_a_quiet_device
@pytest.mark.parametrize(
    ("bound", "count"),
    [("launches", 5000), ("synchronisation", 5000), ("gpu", 200), ("pageable-copies", 100)]
    + [("host", 30)],
)
def test_verdict(bound, count):
    """On a crowded machine the host really is elsewhere at times, so that share is set aside."""
    done, profile = profiled(TIMED, bound, count)
    (verdict,) = (x["verdict"] for x in profile["devices"])
    shares = verdict["ns"] | ({} if bound == "host" else {"host": 0})
    assert shares[bound] > 0.6 * sum(shares.values())
    assert verdict["bound"] in (bound, "host") and verdict["message"] in done.stderr
    assert sum(verdict["ns"].values()) == verdict["end_ns"] - verdict["start_ns"]


@pytest.mark.parametrize("scenario", ["gpu", "loading"])
def test_the_warm_up_is_not_judged(scenario):
    _, profile = profiled(TIMED, scenario, 200)
    (device,) = profile["devices"]
    assert device["end_ns"] - device["start_ns"] > 3 * profile["kernel_ns"]
    assert device["verdict"]["bound"] == "gpu"


@on_a_quiet_device
def test_a_wait_inside_a_copy_to_pageable_memory_is_synchronisation():
    (device,) = profiled(TIMED, "readback", 150)[1]["devices"]
    assert device["verdict"]["ns"]["synchronisation"] > 0.6 * device["verdict"]["ns"]["gpu"]


def test_a_wait_counts_for_each_device():
    body = """int main(void) {
        CUcontext contexts[2]; CUfunction kernels[2];
        OK(cuInit(0));
        for (int d = 0; d < 2; d++) {
            OK(cuDevicePrimaryCtxRetain(&contexts[d], d)); OK(cuCtxSetCurrent(contexts[d]));
            kernels[d] = load_function("empty");
        }
        for (int i = 0; i < 4000; i++) {
            OK(cuCtxSetCurrent(contexts[i % 2])); OK(launch_one(kernels[i % 2], NULL, NULL));
            if (i % 2) OK(cuCtxSynchronize());
        }
    }"""
    _, profile = profiled(build("program", body, "-lcuda"), env={"CULENS_STAND_IN_DEVICES": "2"})
    shares = [x["verdict"]["ns"] for x in profile["devices"]]
    assert [x["synchronisation"] > x["launches"] for x in shares] == [True, True]


def test_a_window_on_a_file_has_the_work_that_ran_in_it_and_the_wait_that_covers_it():
    profiled(TIMED, "gpu", 200)
    (wait,) = calls("out.culens", "-e", "cuStreamSynchronize")
    end = profile_of("out.culens")["devices"][0]["end_ns"]
    start = max(end - 50_500 * US, wait["start_ns"])
    part = profile_of("--delay", f"{start}ns", "--duration", "20ms", "out.culens")
    assert part["kernel_count"] == 20
    assert part["devices"][0]["busy_ns"] == pytest.approx(20_000 * US, abs=US)
    assert part["calls"] == [{"name": "cuStreamSynchronize", "count": 1, "total_ns": 20_000 * US}]


@any_driver
def test_a_window_that_opens_late_and_lasts_to_the_exit():
    delay = 4 if REAL_DRIVER else 0.3
    _, profile = profiled(TIMED, "host", int(100 * (delay + 1)), options=["--delay", delay])
    assert profile["kernel_count"] and not profile["processes"][0]["cut_short"]


def test_the_text_has_every_part_and_is_the_same_from_the_file():
    done, _ = profiled(TIMED, "mixed")
    text = culens("profile", "out.culens").stdout
    assert text in done.stderr and "\033" not in text
    for wanted in (
        r"^GPU 0 in process \d+ .*: busy .* idle ",
        r"^Kernels: 125 runs in 30 ms\n +total +share +count +in graphs +median +p99 +name$",
        r"4 +16 MiB +9\.\d+ GiB/s +pinned to device$",
        r"^Host time by call$",
        r"^Lines that block on the GPU\n(.+\n)+.* cuStreamSynchronize +mixed \(.*timed.c:\d+\)$",
        r"^culens's own cost on the host, estimated: .*%",
        r"and \d+ more; --all shows them$",
    ):
        assert re.search(wanted, text, re.M), wanted
    assert "more; --all" not in culens("profile", "--all", "out.culens").stdout


def test_json_of_a_command_goes_to_its_log_alone():
    _, from_file = profiled(TIMED, "mixed", options=["--json", "--log-file", "log.json"])
    assert json.loads(Path("log.json").read_text()) == from_file


@any_driver
def test_threads_that_launch_at_once_lose_no_link():
    _, profile = profiled(TIMED, "threads", 20_000)
    assert (profile["kernel_count"], profile["unlinked"]) == (80_000, 0)
    assert line_at(profile, "many")["operations"] == 80_000


@on_a_quiet_device
@pytest.mark.parametrize("scenario", ["soak", "soak-in-graphs"])
def test_a_long_run_keeps_its_memory_flat_and_its_times_sound(scenario):
    count = 10_000_000 if REAL_DRIVER else 1_000_000
    done, profile = profiled(TIMED, scenario, count)
    host, device = zip(*(map(int, x.split()) for x in done.stdout.splitlines()), strict=True)
    print(
        f"host {host}, device {device}, {Path('out.culens').stat().st_size} B", profile["kernels"]
    )
    # The pool has 64 MiB, and a record of CUPTI's would take 216 B for each launch.
    assert host[-1] - host[1] < (16 if REAL_DRIVER else 64) * MIB and device[-1] == device[1]
    (process,), (used,) = profile["processes"], profile["devices"]
    assert (profile["kernel_count"], process["untimed"], profile["unlinked"]) == (count, 0, 0)
    assert profile["kernels"][0]["min_ns"] > 900 and profile["kernels"][0]["p99_ns"] < 10 * US
    assert used["busy_ns"] == about(profile["kernel_ns"])
    (last,) = calls("out.culens", "-e", "cuStreamSynchronize", "--tail", 1)
    assert used["end_ns"] < last["start_ns"] + last["duration_ns"] + 100 * US


@any_driver
@pytest.mark.parametrize("victim", ["program", "both"])
def test_a_killed_job_keeps_its_profile(victim):
    with start("profile", "-o", "out.culens", "--", TIMED, "waits", 3000, env=WITH_CUPTI) as job:
        read_until(job.stdout, "waiting")
        eventually(lambda: profile_of("out.culens")["kernel_count"] == 3000)
        program = children_of(job)[0]
        if victim == "both":
            job.kill()
        os.kill(program, signal.SIGKILL)
        said = job.communicate()[1].decode()
    assert job.returncode == -signal.SIGKILL and profile_of("out.culens")["kernel_count"] == 3000
    assert victim == "both" or ("Kernels: 3,000 runs" in said and "had no last flush" in said)
    assert profile_of("out.culens")["processes"][0]["cut_short"]


@any_driver
def test_underscore_exit_loses_nothing_and_a_childs_exit_takes_nothing():
    _, profile = profiled(TIMED, "_exit", 500, status=3)
    assert profile["kernel_count"] == 500
    assert [x["cut_short"] for x in profile["processes"]] == [False]


@any_driver
def test_a_context_that_is_reset_takes_no_times_with_it():
    _, profile = profiled(TIMED, "resets", 500)
    assert (profile["kernel_count"], profile["unlinked"]) == (1500, 0)


def test_a_kernels_name_stays_text():
    body = r"""int main(void) {
        CUmodule module; CUfunction kernel;
        start_cuda();
        OK(cuModuleLoadData(&module, PTX_HEADER("8.1") ".entry \033[2J\a\xff%n() { ret; }"));
        OK(cuModuleGetFunction(&kernel, module, "\033[2J\a\xff%n"));
        OK(launch_one(kernel, NULL, NULL)); OK(cuCtxSynchronize());
    }"""
    done, profile = profiled(build("program", body, "-lcuda"))
    assert profile["kernels"][0]["name"] == "\033[2J\a\ufffd%n"
    assert "\\x1b[2J" in done.stderr and not re.search("[\033\a]", done.stderr)


def test_work_without_sound_times_is_counted_and_left_out():
    done, profile = profiled(TIMED, "undone")
    assert (profile["kernel_count"], profile["processes"][0]["untimed"]) == (1, 2)
    assert "had 2 operations without sound times" in done.stderr
    assert profile["devices"][0]["verdict"]["bound"] == "unknown"


def test_what_the_pool_has_no_room_for_is_counted():
    done, profile = profiled(TIMED, "undone", 400_000)
    (process,) = profile["processes"]
    assert process["untimed"] <= 64 * MIB / 216 and "for lack of room" in done.stderr
    assert profile["kernel_count"] + process["untimed"] + process["dropped"] == 400_003


@any_driver
def test_a_window_bounds_what_is_timed_and_what_is_summed():
    delay = 4 if REAL_DRIVER else 0.5
    options = ["--delay", delay, "--duration", "600ms"]
    done, profile = profiled(TIMED, "host", int(100 * (delay + 1.2)), options=options)
    assert (profile["from_ns"], profile["until_ns"]) == (delay * 1e9, delay * 1e9 + 6e8)
    window = ["--since", delay, "--until", delay + 0.6]
    inside = len(calls("out.culens", "-e", "cuLaunchKernel", *window))
    assert [x["count"] for x in profile["calls"] if x["name"] == "cuLaunchKernel"] == [inside]
    assert 0 < profile["kernel_count"] <= inside < report("out.culens")["calls"]["cuLaunchKernel"]
    assert "The window is from" in done.stderr


def test_a_window_on_a_file_splits_it_exactly():
    _, whole = profiled(TIMED, "host", 30)
    middle = f"{calls('out.culens', '-e', 'cuLaunchKernel')[10]['start_ns'] - 1000 * US}ns"
    before, after = (profile_of(x, middle, "out.culens") for x in ("--duration", "--delay"))
    assert (before["kernel_count"], after["kernel_count"]) == (10, 20)
    assert before["kernel_ns"] + after["kernel_ns"] == whole["kernel_ns"]


def test_a_window_that_the_program_never_reaches_is_said_to_be_empty():
    done, profile = profiled(TIMED, "mixed", options=["--delay", 1000])
    assert not profile["operations"] and "no call was made in the window" in done.stderr


def test_several_processes_and_files_add_up():
    _, two = profiled("sh", "-c", f"{TIMED} mixed; {TIMED} mixed", path="two.culens")
    profiled(TIMED, "mixed")
    three = profile_of("two.culens", "out.culens")
    assert [x["count"] for x in three["kernels"]] == [30, 345]
    assert [x["path"] for x in three["devices"]] == ["two.culens", "two.culens", "out.culens"]
    assert line_at(three, "brief")["calls"] == 300
    assert profile_of("--pid", two["devices"][1]["pid"], "two.culens")["kernel_count"] == 125


@any_driver
def test_run_records_gpu_times_when_asked_and_finds_the_same():
    _, plain = record(TIMED, "mixed", env=WITH_CUPTI)
    assert not profile_of("out.culens")["operations"]
    _, timed = record(TIMED, "mixed", options=["--gpu-times"], env=WITH_CUPTI)
    assert profile_of("out.culens")["operations"] == 131
    assert (timed["calls"], timed["findings"]) == (plain["calls"], plain["findings"])


def test_a_recording_without_gpu_times_gives_the_hosts():
    path = FIXTURES / "v1/losses.culens"
    done, profile = culens("profile", path), profile_of(path)
    assert "Host time by line" in done.stdout and "only the host's times" in done.stderr
    counts = report(path)["calls"]
    assert all(x["count"] <= counts[x["name"]] for x in profile["calls"]) and profile["calls"]
    assert any(x["waits"] and x["stack"][0].get("python") for x in profile["lines"] if x["stack"])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["profile"], 2, "needs recordings, or a command"),
        (["profile", "missing.culens"], 2, "cannot open 'missing.culens'"),
        (["profile", "a.culens", "--", "true"], 125, "needs recordings, or a command"),
        (["profile", "--duration", "0", "--", "true"], 125, "leaves nothing"),
        (["profile", "--delay", "soon", "--", "true"], 125, "--delay"),
        (["profile", "--dealy", "1", "--", "true"], 125, "did you mean '--delay'"),
        (["profile", "--pid", "1", "--", "true"], 125, "--pid chooses from a recording"),
        (["run", "--delay", "1", "--", "true"], 125, "go with --gpu-times"),
    ],
)
def test_bad_usage(words, status, message):
    assert message in culens(*words, status=status).stderr


@any_driver
@pytest.mark.parametrize(
    "scenario",
    ["clobber", "beta-zero", "own-buffer", "memset", "two-halves", "set-tensor", "adjacent"]
    + ["kernel", "other-channels", "plans", "plans-rewritten", "plans-on-scratch", "tidy 300"],
)
def test_what_profile_leaves_out_is_said_and_makes_no_finding(scenario):
    command, env = [CONVOLUTIONS, *scenario.split()], environment_for_cudnn()
    done, full = record(*command, env=env)
    table = events("out.culens", "-c", "-e", "%query,%descriptor")
    assert profiled(*command, env=env)[0].stdout == done.stdout
    lean = report("out.culens")
    assert {x["rule"] for x in lean["findings"]} <= {x["rule"] for x in full["findings"]}
    # What the real cuDNN calls in turn depends on the algorithm that wins its search.
    kept, made = (
        {name: n for name, n in x["calls"].items() if name.startswith("cudnn") or not REAL_DRIVER}
        for x in (lean, full)
    )
    assert kept.items() <= made.items()
    left_out = made.keys() - kept.keys()
    assert left_out and left_out <= {x["name"] for x in table}
    assert any("leaves out tensors" in x for x in lean["recordings"][0]["limits"])
