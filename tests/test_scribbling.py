"""The recorder survives whatever a program does to the files that they share, and says so."""

import os
import random
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import (
    AGENT,
    BUILD,
    CULENS,
    KIB,
    LIVES,
    MIB,
    TIMEOUT,
    children_of,
    culens,
    events,
    eventually,
    read_until,
    record,
    report,
    run,
    start,
    state_of,
)
from isolation import small_shm, with_mounts

SCRIBBLER = BUILD / "tests/scribbler"
OWN_BUFFERS, CHANNEL = "wrote over culens's buffers", "wrote over culens's control file"


def check_survived(errors, loss):
    summary = report("out.culens")
    (recording,) = summary["recordings"]
    assert recording["problems"] == [] and not summary["complete"]
    assert loss in errors and any(loss in note for note in recording["blind_spots"])
    return summary


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("target", ["records", "header", "image", "control"])
def test_random_bytes_while_the_recorder_reads(target, seed):
    done = culens("run", "-o", "out.culens", "--", SCRIBBLER, target, seed)
    summary = check_survived(done.stderr, CHANNEL if target == "control" else OWN_BUFFERS)
    assert [process["status"] for process in summary["processes"]] == [0]


@pytest.mark.parametrize("target", ["records", "header"])
def test_random_bytes_under_a_live_trace(target):
    options = ["-o", "out.culens", "--log-file", os.devnull]
    check_survived(culens("trace", *options, "--", SCRIBBLER, target, 3).stderr, OWN_BUFFERS)


def test_random_bytes_in_a_ring_that_is_in_no_folder():
    done = with_mounts(small_shm("64m"), f"{CULENS} run -o out.culens -- {SCRIBBLER} header 4")
    check_survived(done.stderr, OWN_BUFFERS)


@pytest.mark.parametrize("kind", [10, 11, 12, 14, 37, 40, 41, 255])
def test_a_record_cannot_become_the_recorders_once_it_has_been_checked(kind):
    done = culens("run", "-o", "out.culens", "--", SCRIBBLER, "forge", kind)
    summary = check_survived(done.stderr, OWN_BUFFERS)
    assert summary["dropped"] > 0 and "forged" not in f"{summary} {events('out.culens')}"


def waiting():
    """culens, and the private folder, once the program's first calls are in the recording."""
    process = start("run", "--tmpdir", ".", "-o", "out.culens", "--", SCRIBBLER, "wait")
    read_until(process.stdout, "ready\n")
    eventually(lambda: report("out.culens")["calls"])
    (folder,) = Path().glob("culens-channel-*")
    return process, folder


def hold_still(process):
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: state_of(process.pid) == "T")


def errors_of(process):
    errors = process.communicate(b"\n", TIMEOUT)[1].decode()
    assert process.returncode == 0, errors
    return errors


@pytest.mark.parametrize("offset", range(3, 40, 4))
def test_an_identity_that_is_changed_before_the_recorder_has_seen_it(offset):
    process = start("run", "-o", "out.culens", "--", SCRIBBLER, "identity", offset)
    read_until(process.stdout, "ready\n")
    hold_still(process)
    process.stdin.write(b"\n")
    read_until(process.stdout, "changed\n")
    process.send_signal(signal.SIGCONT)
    eventually(lambda: report("out.culens")["calls"])
    assert check_survived(errors_of(process), OWN_BUFFERS)["calls"]["cuCtxGetDevice"] == 1


@pytest.mark.parametrize("name", ["control", "image.", "ring."])
def test_a_file_that_is_cut_short(name):
    process, folder = waiting()
    path = folder / name
    if name != "control":
        mapped = Path(f"/proc/{children_of(process)[0]}/map_files").iterdir()
        path = next(x for x in mapped if name in Path(os.readlink(x)).name)
    try:
        os.truncate(path, 0)
    except PermissionError:
        errors_of(process)
        pytest.skip("a file that has no name takes privilege to reach")
    assert check_survived(errors_of(process), CHANNEL)["calls"]["cuInit"] == 1
    assert not folder.exists()


def sparse(size):
    return lambda path: (path.touch(), os.truncate(path, size))


def of_an_images_size(path):
    sparse(int(run(SCRIBBLER, "image-size").stdout))(path)


def message(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, open(os.devnull) as null:
        sender.connect(str(path.with_name("files")))
        sender.send(b"ring.1.9")
        socket.send_fds(sender, [b"image.9"], [null.fileno()] * 5)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("ring.1.7", sparse(0)),
        ("ring.1.7", sparse((1 << 40) + 20 * KIB)),
        ("ring.9.0", sparse(MIB + 20 * KIB)),
        ("image.1", of_an_images_size),
        ("image.2", sparse(1 << 40)),
        ("image.x", sparse(10)),
        ("image.2", os.mkfifo),
        ("ring.1.7", Path.mkdir),
        ("ring.1.7", lambda path: path.symlink_to("../out.culens")),
        ("", lambda path: message(path / "x")),
    ],
)
def test_what_no_agent_makes(name, make):
    process, folder = waiting()
    make(folder / name)
    assert len(check_survived(errors_of(process), CHANNEL)["processes"]) == 1
    assert not folder.exists()


def test_the_settings_are_put_back_for_later_processes():
    script = f"""
import os, subprocess, time
control = os.open(os.environ["CULENS_CHANNEL"] + "/control", os.O_RDWR)
sound = os.pread(control, 64, 0)
os.pwrite(control, b"\\1" * 64, 0)
while os.pread(control, 64, 0) != sound: time.sleep(0.01)
subprocess.run(["{LIVES}", "calls", "5"])
"""
    done, _ = record(sys.executable, "-c", script)
    assert check_survived(done.stderr, CHANNEL)["calls"]["cuCtxGetDevice"] == 5


@pytest.mark.parametrize("step", [0, 1])
def test_a_process_that_has_started_keeps_its_settings(step):
    done = culens("run", "-o", "out.culens", "--", SCRIBBLER, "settings", step)
    assert check_survived(done.stderr, CHANNEL)["calls"]["cuMemFree_v2"] == 100


def test_no_process_starts_with_damaged_settings():
    process, folder = waiting()
    hold_still(process)
    traced = {"LD_PRELOAD": str(AGENT), "CULENS_CHANNEL": str(folder.absolute())}
    control = os.open(folder / "control", os.O_RDWR)
    try:
        for offset in [*range(48), *random.Random(1).sample(range(48, 2 * KIB), 16)]:
            sound = os.pread(control, 1, offset)
            os.pwrite(control, bytes([sound[0] ^ 1]), offset)
            assert "control file is damaged" in run(LIVES, "calls", 5, env=traced).stderr, offset
            os.pwrite(control, sound, offset)
        assert "not traced" not in run(LIVES, "calls", 5, env=traced).stderr
    finally:
        os.close(control)
        process.send_signal(signal.SIGCONT)
    errors_of(process)
    assert report("out.culens")["calls"]["cuCtxGetDevice"] == 5


def test_a_sigbus_that_is_sent_to_culens_is_still_the_programs():
    process = start("run", "-o", "out.culens", "--", LIVES, "halves", 1)
    read_until(process.stdout, "half\n")
    eventually(lambda: report("out.culens")["calls"])
    process.send_signal(signal.SIGBUS)
    assert process.wait(TIMEOUT) == -signal.SIGBUS
    assert report("out.culens")["processes"][0]["signal"] == "SIGBUS"
