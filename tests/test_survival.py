"""The recording survives the program, and the program survives the recorder."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    CULENS,
    LIVES,
    TIMEOUT,
    calls,
    children_of,
    culens,
    eventually,
    read_until,
    record,
    report,
    run,
    run_with_recorder_stalled,
    start,
)

START_UP = 3  # cuInit, cuDevicePrimaryCtxRetain, cuCtxSetCurrent


def accounted_for(summary):
    return sum(summary["calls"].values()) + summary["dropped"]


def channel_of(pid):
    environ = Path(f"/proc/{pid}/environ").read_text()
    return Path(re.search(r"CULENS_CHANNEL=([^\0]+)", environ)[1])


def once_recorded(count):
    def check():
        summary = report("out.culens")
        return accounted_for(summary) == count and summary

    return eventually(check)


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--all-calls"]])
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSEGV"])
def test_death_in_the_middle_of_a_call(name, options):
    number = signal.Signals[name]
    done, summary = record(LIVES, "die_in_call", int(number), options=options, status=-number)
    assert summary["complete"]
    assert (summary["calls"]["cuCtxSetCurrent"], summary["calls"]["cuCtxGetDevice"]) == (1001, 1000)
    assert [call["name"] for call in summary["unfinished"]] == ["cuStreamSynchronize"]
    assert summary["processes"][0]["signal"] == name
    assert "was in cuStreamSynchronize" in done.stderr

    *earlier, last = calls("out.culens")
    assert {call["result"] for call in earlier} == {"CUDA_SUCCESS"}
    assert (last["result"], last["args"]) == (None, {"hStream": "0x0"})
    tail = culens("trace", "--tail", 1, "out.culens").stdout.splitlines()
    assert tail[0].endswith("] cuStreamSynchronize(stream#0) <unfinished ...>")
    assert tail[1].endswith(f"] +++ killed by {name} +++")


@pytest.mark.any_driver
def test_a_crash_inside_a_query_that_is_only_counted():
    _, summary = record(LIVES, "crash_in_query", status=-signal.SIGSEGV)
    assert summary["calls"]["cuCtxGetDevice"] == 11
    last = calls("out.culens")[-1]
    assert (last["name"], last["result"]) == ("cuCtxGetDevice", None)


@pytest.mark.any_driver
def test_exit_without_handlers():
    _, summary = record(LIVES, "exit_at_once", 7, status=7)
    assert accounted_for(summary) == START_UP + 2000
    assert (summary["processes"][0]["status"], summary["unfinished"]) == (7, [])


@pytest.mark.parametrize("delay", range(8))
def test_sigkill_at_any_moment_leaves_no_gap_and_no_double(delay):
    process = start("run", "-o", "out.culens", "--", LIVES, "calls", 10**12)
    read_until(process.stderr, "stand-in")
    time.sleep(0.02 + delay / 100)
    os.kill(children_of(process)[0], signal.SIGKILL)
    assert process.wait(TIMEOUT) == -signal.SIGKILL
    summary = report("out.culens")
    # The two alternate, after one more of the first.
    assert summary["calls"]["cuCtxSetCurrent"] - summary["calls"]["cuCtxGetDevice"] in (1, 2)
    assert summary["complete"] and len(summary["unfinished"]) <= 1


@pytest.mark.any_driver
def test_killing_culens_leaves_the_program_running_and_the_file_readable():
    process = start("run", "-o", "out.culens", "--", LIVES, "halves", 200_000)
    read_until(process.stdout, "half\n")
    growing = once_recorded(START_UP + 400_000)
    assert growing["recordings"][0]["problems"] == ["it is still being written"]
    channel = channel_of(growing["processes"][0]["pid"])
    assert channel.exists()
    process.kill()
    assert process.communicate(b"\n", TIMEOUT)[0] == b"done\n"

    summary = report("out.culens")
    assert accounted_for(summary) == START_UP + 400_000
    assert not summary["complete"]
    assert "culens was killed" in culens("report", "out.culens").stdout
    eventually(lambda: not channel.exists())


def test_killing_both_keeps_the_call_that_was_blocked():
    process = start("run", "-o", "out.culens", "--", LIVES, "block", 10, start_new_session=True)
    read_until(process.stdout, "blocked\n")
    summary = eventually(lambda: (s := report("out.culens"))["unfinished"] and s)
    channel = channel_of(summary["processes"][0]["pid"])
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=TIMEOUT)
    assert calls("out.culens")[-1]["result"] is None

    # Nobody was left to clean up, so a later run does.
    def swept():
        if channel.exists():
            os.utime(channel, (0, 0))
        record("true", path="later.culens")
        return not channel.exists()

    eventually(swept)


def test_a_stalled_recorder_costs_counted_drops_and_nothing_else():
    errors = run_with_recorder_stalled(200_000)
    summary = report("out.culens")
    assert summary["dropped"] > 0 and not summary["complete"]
    assert accounted_for(summary) == START_UP + 800_000
    assert f"{summary['dropped']:,} calls were dropped" in errors.decode()
    assert "calls dropped +++" in culens("trace", "-Z", "out.culens").stdout


def test_signals_do_not_cut_short_the_wait_for_a_stalled_recorder():
    process = start("run", "-o", "out.culens", "--", LIVES, "interrupted_later", 100_000)
    read_until(process.stdout, "ready\n")
    process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    process.stdin.write(b"\n")
    read_until(process.stdout, "done\n")
    waited = time.monotonic() - began
    process.send_signal(signal.SIGCONT)
    process.communicate(timeout=TIMEOUT)
    # Only a lower bound, which no slow machine can break.
    assert waited >= 1 and report("out.culens")["dropped"] > 0


def check_stopped_early(done, total, cause):
    summary = report("out.culens")
    assert done.stdout == "half\ndone\n"
    assert cause in done.stderr and cause in summary["recordings"][0]["stopped"]
    assert f"{summary['dropped']:,} calls were dropped" in done.stderr
    assert summary["dropped"] > 0 and accounted_for(summary) == total
    assert summary["processes"][0]["status"] == 0
    return summary


def test_recording_stops_before_the_disk_is_full():
    script = f"""mount -t tmpfs -o size=1M none disk || exit 77
        {CULENS} run --all-calls -o disk/out.culens -- {LIVES} halves 2000000 || exit
        stat -f -c %a disk >free; cp disk/out.culens ."""
    Path("disk").mkdir()
    isolate = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*isolate, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace can be made here, for a small disk")
    done = run(*isolate, "sh", "-c", script, status=None)
    if done.returncode == 77:
        pytest.skip("no tmpfs can be mounted here, for a small disk")
    assert check_stopped_early(done, START_UP + 8_000_000, "disk is nearly full")["calls"]
    assert int(Path("free").read_text()) > 0


def test_recording_stops_at_the_free_space_that_was_asked_for():
    done, _ = record(LIVES, "halves", 1000, options=["--min-free", "1000 PiB"])
    check_stopped_early(done, START_UP + 4000, "disk is nearly full")


def file_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_recording_stops_before_the_file_size_limit():
    options = {"options": ["--all-calls"], "preexec_fn": file_limit(300_000)}
    done, _ = record(LIVES, "halves", 1_000_000, **options)
    assert check_stopped_early(done, START_UP + 4_000_000, "size limit")["calls"]


def test_with_no_room_for_a_ring_every_call_is_counted_as_dropped():
    _, summary = record(LIVES, "calls", 10_000, preexec_fn=file_limit(100_000))
    assert summary["dropped"] == START_UP + 20_000


def test_a_file_that_takes_no_writes_at_all():
    done = culens("run", "-o", "/dev/full", "--", LIVES, "halves", 10)
    assert done.stdout == "half\ndone\n"
    assert "No space left on device: 43 calls were dropped" in done.stderr


def test_the_program_finishes_when_the_reader_of_the_trace_goes_away():
    process = start("trace", "-o", "out.culens", "--", LIVES, "halves", 50)
    read_until(process.stderr, "cuCtxGetDevice")
    process.stderr.close()
    process.stdin.close()
    assert process.stdout.read() == b"half\ndone\n"
    assert process.wait(TIMEOUT) == 0
    assert accounted_for(report("out.culens")) == START_UP + 200


def test_a_log_that_nobody_reads_costs_lines_and_not_the_recording():
    process = start("trace", "-o", "out.culens", "--", LIVES, "calls", 500_000)
    eventually(lambda: Path("out.culens").exists() and Path("out.culens").stat().st_size > 50_000)
    eventually(lambda: report("out.culens")["complete"])
    assert sum(report("out.culens")["calls"].values()) == START_UP + 1_000_000
    lines = process.communicate(timeout=TIMEOUT)[1].decode()
    left_out = int(re.search(r"(\d+) lines of the trace were left out", lines)[1])
    assert left_out and len(re.findall(r"^\d", lines, re.M)) + left_out >= START_UP + 1_000_001


def test_culens_can_be_ended_while_it_waits_for_the_reader_of_its_log():
    process = start("trace", "-o", "out.culens", "--", LIVES, "calls", 5000)
    read_until(process.stderr, "cuInit")
    eventually(lambda: report("out.culens")["complete"])
    eventually(lambda: process.terminate() or process.poll())
    assert process.returncode == -signal.SIGTERM


def test_removing_the_private_folder_is_reported():
    done, summary = record("sh", "-c", f'rm -r "$CULENS_CHANNEL"; {LIVES} calls 1')
    assert "private folder was removed" in done.stderr and not summary["complete"]
