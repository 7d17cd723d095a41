"""--max-size, as a run meets it. test_carry.py has what is carried."""

import json
import os
import random
import shutil
import signal
import sqlite3
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CULENS,
    FIXTURES,
    LIVES,
    MIB,
    SANITIZED,
    TIMEOUT,
    account,
    build,
    calls,
    children_of,
    culens,
    eventually,
    leads_to,
    read_until,
    report,
    run,
    start,
)
from inside import recording_itself
from isolation import with_mounts

from bench.soak import follow

MARATHON, SOURCE = BUILD / "tests/marathon", "tests/programs/marathon.c"
SMALL = ("-o", "out.culens", "--max-size", "1M")
START_UP = 11
MANY = 600_000


def horizon_of(summary):
    return summary["recordings"][0]["calls_from_ns"]


def finding(summary, *rules):
    (found,) = (x for x in summary["findings"] if x["rule"] in rules)
    return found


def check_early_failures(summary):
    twice, overrun = finding(summary, "bad-free"), finding(summary, "stale-pointer")
    assert twice["count"] == 1 and leads_to(twice["stack"], SOURCE, "twice")
    assert overrun["count"] == 1 and leads_to(overrun["stack"], SOURCE, "overrun")


def check_whole_run(path, count):
    summary = report(path)
    assert horizon_of(summary) and os.path.getsize(path) <= MIB
    assert summary["complete"] and sum(summary["calls"].values()) == START_UP + count
    leak = finding(summary, "leak")
    assert leak["count"] == count // 10_000 and leads_to(leak["stack"], SOURCE, "leak")
    check_early_failures(summary)
    return summary


def check_cut_off_run(path="out.culens"):
    """It may end anywhere in a step, but its counts must agree with each other."""
    summary = report(path)
    assert os.path.getsize(path) <= MIB and not summary["dropped"]
    assert not any("corrupt" in x for x in summary["recordings"][0]["problems"])
    steps = summary["calls"].get("cuStreamSynchronize", 0)
    assert abs(sum(summary["calls"].values()) - START_UP - 100 * steps) <= 100
    if steps >= 10_000:
        check_early_failures(summary)
        sites = account(path, "--all")["sites"]
        (held,) = (x for x in sites if leads_to(x["stack"], SOURCE, "leak"))
        assert held["end"]["count"] in (steps // 100, (steps + 1) // 100)
    return summary


def running(**options):
    """It goes on until its input ends."""
    return start("run", *SMALL, "--", MARATHON, "leak-often", **options)


def once_trimmed(after=0):
    def horizon():
        done = culens("report", "--json", "out.culens", status=None)
        return done.stdout and (found := horizon_of(json.loads(done.stdout))) > after and found

    return eventually(horizon)


@pytest.mark.any_driver
def test_the_disk_stays_within_it_and_the_answers_are_of_the_whole_run():
    process = start("run", *SMALL, "--", MARATHON, "leak-often", MANY)
    readings = follow(process, Path.cwd().resolve(), 0.002)
    assert max(x.disk for x in readings) <= MIB
    assert os.listdir() == ["out.culens"]
    summary = check_whole_run("out.culens", MANY)
    said = process.communicate()[1].decode()
    assert finding(summary, "leak")["message"] in said and "to stay within --max-size" in said
    assert os.stat("out.culens").st_mode & 0o777 == 0o600
    assert struct.unpack_from("<Q", Path("out.culens").read_bytes(), 16) == (1,)


def test_every_view_has_the_newest_calls():
    culens("run", *SMALL, "--", MARATHON, "leak-often", MANY)
    horizon = horizon_of(report("out.culens"))
    launches = calls("out.culens", "-e", "%launch")
    assert 1000 < len(launches) < MANY // 5 and {x["kernel"] for x in launches} == {"saxpy"}
    assert launches[1]["start_ns"] >= horizon
    assert "to stay within --max-size" in culens("trace", "--tail=1", "out.culens").stderr
    assert "to stay within --max-size" in culens("profile", "out.culens").stderr
    assert "never released" in culens("report", "--html", "out.culens").stdout
    done = culens("export", "--format=sqlite", "-o", "out.db", "out.culens")
    assert "to stay within --max-size" in done.stderr
    database = sqlite3.connect("out.db")
    gaps = database.execute("select kind, start_ns + duration_ns from gaps").fetchall()
    assert gaps == [("trimmed", horizon)]
    rules = database.execute("select rule from findings").fetchall()
    assert sorted(rules) == [("bad-free",), ("leak",), ("stale-pointer",)]


@pytest.mark.parametrize(
    "command", ["trace -Z", "run --level=warning", "run --all-calls", "profile"]
)
def test_each_command_that_records(command):
    culens(*command.split(), *SMALL, "--", MARATHON, "leak-often", MANY)
    check_whole_run("out.culens", MANY)


def test_under_culens_env():
    run(MARATHON, "leak-often", MANY, env=recording_itself("recordings", "--max-size", "1M"))
    report("recordings")
    (path,) = Path("recordings").iterdir()
    check_whole_run(path, MANY)


def test_a_thread_keeps_its_last_calls_however_old():
    culens("run", *SMALL, "--", MARATHON, "stuck-thread", MANY, status=-signal.SIGABRT)
    summary = report("out.culens")
    last = [thread["last_calls"][-1] for thread in summary["threads"]]
    (old,) = (x for x in last if x["start_ns"] < horizon_of(summary))
    assert old["kernel"] == "empty"


@pytest.mark.parametrize("size", ["none", "0", "NONE", "1 GiB"])
def test_a_run_that_fits_is_not_touched(size):
    culens("run", "-o", "out.culens", "--max-size", size, "--", MARATHON, "leak-often", 400_000)
    assert os.path.getsize("out.culens") > MIB and not horizon_of(report("out.culens"))


@pytest.mark.parametrize("size", ["1K", "256", "lots", "-1"])
def test_a_size_that_cannot_work(size):
    assert "at least 1M" in culens("run", "--max-size", size, "--", "true", status=125).stderr


def test_a_pipe_has_no_size():
    os.mkfifo("pipe")
    with open("out.culens", "w") as out, subprocess.Popen(["cat", "pipe"], stdout=out):
        culens("run", "-o", "pipe", "--max-size=1M", "--", MARATHON, "leak-often", 400_000)
    assert os.path.getsize("out.culens") > MIB and report("out.culens")["complete"]


def test_more_live_blocks_than_it_can_hold():
    done = culens("run", *SMALL, "--", MARATHON, "hoard", 400_000)
    assert "reached --max-size, and what has to outlast the old calls" in done.stderr
    summary = report("out.culens")
    assert os.path.getsize("out.culens") <= MIB and os.listdir() == ["out.culens"]
    assert sum(summary["calls"].values()) + summary["dropped"] == START_UP + 400_000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("victim", ["program", "culens", "both"])
def test_sigkill_at_a_random_moment(victim, seed):
    process = running(start_new_session=True)
    once_trimmed()
    time.sleep(random.Random(f"{victim}{seed}").random() * 0.3)
    pids = {"program": children_of(process)[0], "culens": process.pid, "both": -process.pid}
    os.kill(pids[victim], signal.SIGKILL)
    process.communicate(timeout=TIMEOUT)
    assert check_cut_off_run()["complete"] == (victim == "program")


# Kills culens at the STEPth thing that it does to a file, from just before a successor's renaming.
SHIM = r"""
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

static int steps = -1;

static void step(void)
{
    if (steps >= 0 && getenv("STEP") && ++steps == atoi(getenv("STEP")))
        raise(SIGKILL);
}

int rename(const char *from, const char *to)
{
    static int renamed;
    int rc;

    if (strstr(from, ".next") && ++renamed == 2)
        steps = 0;
    step();
    rc = syscall(SYS_rename, from, to);
    step();
    return rc;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    step();
    if (steps >= 0 && size > 100 && getenv("STEP") && steps + 1 == atoi(getenv("STEP")))
        syscall(SYS_write, fd, bytes, size / 2);
    step();
    return syscall(SYS_write, fd, bytes, size);
}

/* As on NFS or Lustre. */
int open(const char *path, int flags, ...)
{
    __builtin_va_list more;
    int mode;

    __builtin_va_start(more, flags);
    mode = __builtin_va_arg(more, int);
    __builtin_va_end(more);
    if ((flags & O_TMPFILE) == O_TMPFILE && getenv("NO_TMPFILE"))
        return errno = EOPNOTSUPP, -1;
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
"""


def shimmed(**variables):
    return {"LD_PRELOAD": str(build("shim/shim.so", SHIM))} | variables


@pytest.mark.parametrize("step", [1, 2, 3, 4, 6, 8, 10, 14, 18, 22])
def test_sigkill_amid_a_trimming(step):
    process = running(env=shimmed(STEP=str(step), **({"NO_TMPFILE": "1"} if step % 4 == 2 else {})))
    assert process.wait(TIMEOUT) == -signal.SIGKILL
    process.communicate(timeout=TIMEOUT)
    assert horizon_of(check_cut_off_run())
    assert sum(x.stat().st_size for x in Path().glob("out.culens*")) <= MIB


def test_a_file_system_without_nameless_files():
    Path("out.culens.next").write_bytes((FIXTURES / "v1/saxpy.culens").read_bytes())
    culens("run", *SMALL, "--", MARATHON, "leak-often", MANY, env=shimmed(NO_TMPFILE="1"))
    check_whole_run("out.culens", MANY)
    assert sorted(os.listdir()) == ["out.culens", "shim"]


def test_readers_beside_it():
    process = running()
    first = once_trimmed()
    watcher = start("memory", "--watch", "--json", "--interval=100ms", "out.culens")
    read_until(watcher.stdout, "}\n")
    check_cut_off_run(shutil.copy("out.culens", "copy.culens"))
    once_trimmed(first)
    assert report("out.culens")["recordings"][0]["problems"] == ["it is still being written"]
    count = int(process.communicate(timeout=TIMEOUT)[0].split()[0])
    last = json.loads(watcher.communicate(timeout=TIMEOUT)[0].splitlines()[-1])
    assert last["ended"] and last["findings"] == check_whole_run("out.culens", count)["findings"]


def trim_after(change):
    process = start("run", *SMALL, "--", LIVES, "halves", 300_000)
    read_until(process.stdout, "half\n")
    before = eventually(lambda: sum((s := report("out.culens"))["calls"].values()) > 600_000 and s)
    try:
        change()
    finally:
        process.communicate(b"\n", TIMEOUT)
    assert horizon_of(report("out.culens")) > horizon_of(before)


def test_it_keeps_a_mode_that_its_owner_gave():
    trim_after(lambda: os.chmod("out.culens", 0o640))
    assert os.stat("out.culens").st_mode & 0o777 == 0o640


def test_it_keeps_an_acl_and_does_not_open_the_file_to_the_group():
    # As `setfacl -m u:1234:r`: the owner, that user, the group, the mask and the others.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        trim_after(lambda: os.setxattr("out.culens", "system.posix_acl_access", acl))
    except OSError as error:
        pytest.skip(f"no ACL can be set here: {error}")
    assert os.getxattr("out.culens", "system.posix_acl_access") == acl


def test_a_file_of_the_users_is_not_taken_for_a_successor():
    Path("out.culens.next").write_text("notes")
    done = culens("run", *SMALL, "--", MARATHON, "leak-often", MANY)
    assert "out.culens.next" in done.stderr and Path("out.culens.next").read_text() == "notes"


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need /proc")
def test_without_proc():
    script = f"{CULENS} run {' '.join(SMALL)} -- {MARATHON} leak-often {MANY}"
    with_mounts("mount -t tmpfs none /proc", script)
    summary = report("out.culens")
    assert horizon_of(summary) and sum(summary["calls"].values()) == START_UP + MANY


def test_it_never_replaces_the_file_of_a_later_run():
    process = running()
    once_trimmed()
    process.send_signal(signal.SIGSTOP)
    culens("run", "-o", "out.culens", "--", "true")
    process.send_signal(signal.SIGCONT)
    read_until(process.stderr, "another file has taken its name")
    process.communicate(timeout=TIMEOUT)
    assert report("out.culens")["recordings"][0]["command"] == ["true"]
    check_early_failures(report("out.culens.old"))
