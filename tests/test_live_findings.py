"""Findings while the program runs, and `memory --watch`."""

import json
import os
import pty
import re
import select
import subprocess
import termios
import time

import pytest
from harness import CULENS, FIXTURES, TIMEOUT, culens, environment, read_until, report, start
from inside import WITH_BINDING, line_of, own_line, recording_itself, script

pytestmark = pytest.mark.any_driver
UNTIL_TOLD = """
import select
def told(): return select.select([0], [], [], 0.002)[0] and sys.stdin.readline()
"""


def running(source, *options):
    command = script(UNTIL_TOLD + source)
    return start("run", "-o", "out.culens", *options, "--", *command, env=WITH_BINDING)


def finish(process):
    return process.communicate(b"\n", timeout=TIMEOUT)[1].decode()


def test_an_error_is_printed_once_while_the_program_runs():
    process = running(
        "while not told(): free(p := allocate()); free(p)  # twice\nlaunch(allocate(), 2048)",
        *("--error-exitcode", "3"),
    )
    live = read_until(process.stderr, "fix: ")
    assert "culens: error: bad-free" in live and f"program.py:{line_of('twice')}" in live
    rest = finish(process)
    count = next(x["count"] for x in report("out.culens")["findings"] if x["rule"] == "bad-free")
    assert "error: bad-free" not in rest and f"above: bad-free, {count:,} times in all" in rest
    assert rest.count("error: launch-config") == 1 and process.returncode == 3


def test_a_childs_leak_is_printed_once_it_has_ended():
    child = script("for _ in range(50): allocate()", "child.py")
    process = running(f"import subprocess; subprocess.run({child})\nwhile not told(): pass")
    read_until(process.stderr, "warning: leak: 50 blocks")
    assert "warning: leak" not in finish(process)


def test_a_growth_is_printed_once_it_has_lasted_and_taken_back_if_it_ends():
    process = running(
        """
work = allocate(); kept = []
while not told(): kept.append(allocate(512)); launch(work)
for _ in range(3 * len(kept)): launch(work)
for pointer in kept: free(pointer)
"""
    )
    read_until(process.stderr, "warning: growth: keeps growing")
    rest = finish(process)
    assert "came to an end, and is no finding after all" in rest and "warning" not in rest
    assert report("out.culens")["findings"] == []


def test_nothing_comes_early_that_may_yet_change_or_is_suppressed():
    with open("known.supp", "w") as file:
        file.write("bad-free: known\n")
    process = running(
        """
def known(): free(p := allocate()); free(p)
known()
driver().cuDeviceGet(ctypes.byref(ctypes.c_int()), 99)
time.sleep(1.5)
driver().cuEventDestroy_v2(event := create_event()); free(ctypes.c_uint64(0x1000))
while not told(): pass
sys.exit(1)
""",
        *("--suppressions", "known.supp"),
    )
    live = read_until(process.stderr, "fix: ")
    assert live.count("culens: ") == 1 and "bad-free" in live and "known" not in live
    assert "error: failed-call: cuDeviceGet" in finish(process)


def test_a_slow_tuner_and_a_slow_load_get_nothing():
    process = running(
        """
work, weights, source = allocate(), [], ctypes.create_string_buffer(512)
for step in range(130):
    weights.append(allocate(512)); time.sleep(0.1)
    driver().cuMemcpyHtoD_v2(weights[-1], source, ctypes.c_size_t(512))
for threads in (4096, 2048): launch(work, threads); time.sleep(2.5)
launch(work)
for pointer in weights * 3: launch(pointer)
for pointer in weights: free(pointer)
"""
    )
    assert not re.search("warning|error|above", finish(process))


def watch(*words, **options):
    return start("memory", "--watch", "--interval", "100ms", *words, **options)


def frame_with(watcher, condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition(frame := json.loads(read_until(watcher.stdout, "}\n"))):
        assert not frame["ended"] and time.monotonic() < deadline
    return frame


def test_watch_follows_a_file_to_its_end():
    process = running("work = allocate()\nwhile not told(): allocate(512); launch(work)  # grows")
    watcher = watch("--json", "out.culens")
    frame = frame_with(watcher, lambda x: x["findings"] and x["sites"][0]["bytes_per_second"])
    site, (finding,) = frame["sites"][0], frame["findings"]
    assert own_line(site["stack"]) == line_of("grows") and site["bytes"] == 512 * site["count"]
    assert site["bytes_per_second"] > 0 and frame["calls_per_second"]["cuLaunchKernel"] > 0
    assert finding["rule"] == "growth" and frame["processes"][0]["device_bytes"] >= site["bytes"]
    finish(process)
    last = json.loads(watcher.communicate(timeout=TIMEOUT)[0].splitlines()[-1])
    assert last["ended"] and last["findings"] == report("out.culens")["findings"]
    assert watcher.returncode == 0


def test_watch_takes_in_a_folders_new_files():
    env, command = environment(recording_itself()), script("allocate(); sys.stdin.read()")
    watcher, workers = watch("--json", "recordings"), []
    for count in (1, 2):
        workers.append(subprocess.Popen(command, env=env, stdin=subprocess.PIPE))
        frame_with(watcher, lambda x, n=count: [s["count"] for s in x["sites"]][:1] == [n])
    for worker in workers:
        worker.communicate(timeout=TIMEOUT)
    assert frame_with(watcher, lambda x: x["ended"])["sites"][0]["count"] == 2
    watcher.communicate(timeout=TIMEOUT)


def test_watch_ends_if_culens_is_killed():
    process = running("allocate()\nwhile not told(): pass")
    watcher = watch("--json", "out.culens")
    frame_with(watcher, lambda x: x["sites"])
    process.kill()
    assert b"culens was killed" in watcher.communicate(timeout=TIMEOUT)[1]
    finish(process)


def test_watch_redraws_within_a_terminal():
    process = running("\n".join(["allocate()"] * 60) + "\nwhile not told(): pass")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [CULENS, "memory", "--watch", "--interval", "50ms", "out.culens"]
    watcher = subprocess.Popen(command, stdout=theirs, env=environment({"TERM": "xterm"}))
    seen = b""
    while seen.count(b" more") < 3:
        assert select.select([ours], [], [], TIMEOUT)[0]
        seen += os.read(ours, 1 << 16)
    watcher.kill()
    watcher.wait()
    finish(process)
    frames = seen.split(b"\x1b[H")[1:-1]
    assert frames and all(x.count(b"\n") < 24 and x.endswith(b"\x1b[?7h") for x in frames)
    assert b"No findings so far." in frames[-1]
    os.close(ours)
    os.close(theirs)


def test_watch_of_a_finished_recording_is_one_frame():
    text = culens("memory", "--watch", FIXTURES / "v1/losses.culens").stdout
    assert text.count("ended after") == 1 and "warning: growth" in text and "\x1b" not in text
    assert "cuLaunchKernel" in text


def test_watch_says_what_it_cannot_read():
    assert (
        "cannot open 'none.culens'" in culens("memory", "--watch", "none.culens", status=2).stderr
    )
