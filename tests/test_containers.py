"""Small or read-only file systems, repeated pids, cgroups, and culens on the wrong side."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import (
    CULENS,
    HEAP,
    LIVES,
    MIB,
    build,
    culens,
    eventually,
    record,
    report,
    run,
)
from isolation import NEW_PIDS, require, small_shm, with_mounts

# Each process has its threads' rings all at once, and then prints what is free in /dev/shm.
CROWD = """
#include <pthread.h>
#include <sys/statvfs.h>
static pthread_barrier_t all;
static void *work(void *unused) {
    int version;
    OK(cuDriverGetVersion(&version));
    pthread_barrier_wait(&all);
    pause();
}
int main(int count, char **words) {
    int threads = atoi(words[1]);
    struct statvfs shm = {0};
    pthread_t thread;
    pthread_barrier_init(&all, NULL, threads + 1);
    while (threads--) REQUIRE(!pthread_create(&thread, NULL, work, NULL));
    pthread_barrier_wait(&all);
    statvfs("/dev/shm", &shm);
    printf("%lu\\n", shm.f_bavail * shm.f_frsize);
}
"""
FILL = "{ cat /dev/zero >/dev/shm/full; } 2>/dev/null"
SHOW_CHANNEL = ["sh", "-c", f'echo "$CULENS_CHANNEL"; cd /; exec {LIVES} calls 1']


def crowd():
    return build("crowd", CROWD, "-l:libcuda.so.1", "-pthread")


def check_all_traced(path, calls, processes):
    summary = report(path)
    assert summary["complete"] and summary["calls"] == {"cuDriverGetVersion": calls}
    assert [process["status"] for process in summary["processes"]] == [0] * processes


def test_64_mb_of_shared_memory_serve_any_crowd_and_stay_the_programs():
    job = f"for i in 1 2 3 4; do {crowd()} 40 & done; wait"
    script = f"for n in 1 2 3; do {CULENS} run -o $n.culens -- sh -c '{job}' & done; wait"
    done = with_mounts(small_shm("64m"), script + "; ls /dev/shm >left")
    assert len(done.stdout.split()) == 12 and min(map(int, done.stdout.split())) > 63 * MIB
    for number in (1, 2, 3):
        check_all_traced(f"{number}.culens", 160, 4)
    assert Path("left").read_text() == ""


@pytest.mark.parametrize(
    ("setup", "first"),
    [
        (f"{small_shm('1m')} && {{ {FILL}; true; }}", "true"),
        (small_shm("1m"), FILL),
        (small_shm("1m,ro"), "true"),
        ("mount -t tmpfs none /dev && touch /dev/null", "true"),
    ],
    ids=["full", "filled by the program", "read-only", "missing"],
)
def test_shared_memory_that_is_of_no_use(setup, first):
    with_mounts(setup, f"{CULENS} run -o out.culens -- sh -c '{first}; {crowd()} 20'")
    check_all_traced("out.culens", 20, 1)


@pytest.mark.any_driver
@pytest.mark.parametrize("scenario", ["die_in_call", "exec"])
def test_ends_are_seen_where_the_buffers_are_in_no_folder(scenario):
    number, status = (9, -9) if scenario == "die_in_call" else (2, 0)
    _, summary = record(LIVES, scenario, number, options=["--tmpdir", "."], status=status)
    endings = [process["ending"] for process in summary["processes"]]
    assert summary["complete"] and endings == (["killed"] if status else ["exec", "exec", "exited"])


def test_without_the_socket_the_folder_serves():
    script = f'rm "$CULENS_CHANNEL/files"; exec {crowd()} 20'
    record("sh", "-c", script, options=["--tmpdir", "."])
    check_all_traced("out.culens", 20, 1)


@pytest.mark.parametrize("command", ["run", "trace", "profile"])
@pytest.mark.parametrize("name", ["scratch", "with space " + "x" * 150])
def test_tmpdir(command, name):
    Path(name).mkdir()
    done = culens(command, "--tmpdir", name, "-o", "out.culens", "--", *SHOW_CHANNEL)
    assert Path(done.stdout.strip()).parent == Path(name).resolve()
    assert report("out.culens")["calls"]["cuInit"] == 1 and not os.listdir(name)


def test_tmpdir_under_env():
    Path("scratch").mkdir()
    variables = json.loads(culens("env", "--json", "-o", "out", "--tmpdir", "scratch").stdout)
    script = f"cd /; {{ until ls {Path.cwd()}/scratch/* >&2; do sleep 0.02; done; }} | "
    run("sh", "-c", script + f"{LIVES} halves 1", env=variables)
    assert report("out")["calls"]["cuCtxGetDevice"] == 2
    eventually(lambda: not os.listdir("scratch"))
    undone = json.loads(culens("env", "--unset", "--json", env=variables).stdout)
    assert undone["CULENS_ENV_TMPDIR"] is None


@pytest.mark.parametrize(
    ("words", "status"), [(["run", "--", "touch", "ran"], 125), (["env", "-o", "out"], 2)]
)
def test_a_tmpdir_that_will_not_do(words, status):
    done = culens(words[0], "--tmpdir", "nowhere", *words[1:], status=status)
    assert "--tmpdir" in done.stderr and "'nowhere': No such file" in done.stderr
    assert not done.stdout and not Path("ran").exists() and not list(Path().glob("*.culens"))


READ_ONLY = "mkdir work && mount -t tmpfs -o ro none work"


@pytest.mark.parametrize("command", ["run", "profile"])
@pytest.mark.parametrize(("option", "place"), [("", "temp 100%"), ("--tmpdir ../chosen", "chosen")])
def test_a_read_only_working_folder(command, option, place):
    Path(place).mkdir()
    script = f"cd work; {CULENS} {command} {option} -- {LIVES} halves 1"
    done = with_mounts(READ_ONLY, script, env={"TMPDIR": str(Path("temp 100%").resolve())})
    (path,) = Path(place).iterdir()
    assert done.stdout == "half\ndone\n" and report(path)["complete"]
    assert "(Read-only file system), so the recording goes to" in done.stderr
    assert f"{place}/{path.name}" in done.stderr


def test_a_recording_in_shared_memory_leaves_most_of_it_to_the_program():
    script = f"cd work; {CULENS} run -- {LIVES} calls 1000000; cp /dev/shm/*.culens ../out.culens"
    with_mounts(f"{READ_ONLY}; {small_shm('8m')}", script, env={"TMPDIR": "/dev/shm"})
    summary = report("out.culens")
    assert summary["complete"] and summary["recordings"][0]["calls_from_ns"]
    assert os.path.getsize("out.culens") <= 2 * MIB


def test_a_working_folder_that_has_been_removed():
    script = f"mkdir gone; cd gone; rmdir ../gone; exec {CULENS} run -- {LIVES} calls 1"
    run("sh", "-c", script, env={"TMPDIR": str(Path.cwd())})
    assert report(*Path().glob("*.culens"))["complete"]


def test_a_place_that_was_named_is_not_changed():
    script = f"cd work; {CULENS} run -o out.culens -- true"
    assert "Read-only file system" in with_mounts(READ_ONLY, script, status=125).stderr


@pytest.mark.parametrize("unshare", [NEW_PIDS, NEW_PIDS[:-1]], ids=["own /proc", "shared /proc"])
def test_two_namespaces_with_the_same_pid_in_one_recording(unshare):
    require(*unshare)
    first, second = (f"{' '.join(unshare)} {LIVES} {x}" for x in ("halves 3", "exit_at_once 7"))
    script = f"mkfifo go; {first} <go | {{ exec 3>go; read x; {second}; echo >&3; cat; }}"
    _, summary = record("sh", "-c", script)
    found = [(x["pid"], x["ending"], x["status"], x["calls"]) for x in summary["processes"]]
    assert summary["complete"] and found == [(1, "exited", 0, 15), (1, "exited", 7, 2003)]


def test_a_process_in_another_namespace_has_its_memory_sampled():
    require(*NEW_PIDS)
    (growth,) = record(*NEW_PIDS, HEAP, "queue")[1]["findings"]
    assert growth["kind"] == "resident"


def test_the_proc_of_another_namespace_is_not_believed():
    require(*NEW_PIDS[:-1])
    run(*NEW_PIDS[:-1], CULENS, "run", "-o", "out.culens", "--", LIVES, "child_is_killed")
    # Outside, that pid is another process's, which would seem to be what this one had exec'd.
    (child,) = report("out.culens")["processes"]
    assert child["ending"] in ("killed", "unknown")


@pytest.mark.parametrize("prefix", [[], NEW_PIDS], ids=["plain", "both pid 1"])
def test_a_folder_that_is_in_use_is_not_swept(prefix):
    require(*prefix or ["env"])
    inner = [*prefix, CULENS, "run", "--tmpdir", ".", "-o"]
    old = "touch -d @0 $CULENS_CHANNEL"
    second = " ".join(map(str, [*inner, "second.culens", "--", LIVES, "calls", 1]))
    run(*inner, "first.culens", "--", "sh", "-c", f"{old}; {second}; {LIVES} calls 2")
    for name, count in (("first", 2), ("second", 1)):
        summary = report(f"{name}.culens")
        assert summary["complete"] and summary["calls"]["cuCtxGetDevice"] == count


def fake_cgroup(limit, used, cache):
    """Commands that cover the memory cgroups with files, which put those figures at the top."""
    one = re.search(r"^\d+:[^:]*\bmemory\b", Path("/proc/self/cgroup").read_text(), re.M)
    kind = r"cgroup \S+ \S*\bmemory\b" if one else "cgroup2 "
    mounts = re.findall(
        rf"^(?:\S+ ){{4}}(\S+) .* - {kind}", Path("/proc/self/mountinfo").read_text(), re.M
    )
    if not mounts:
        pytest.skip("no memory cgroup is mounted here")
    names = ("limit_in_bytes", "usage_in_bytes", "total_") if one else ("max", "current", "")
    return " && ".join(
        f"mount -t tmpfs none {top} && echo {limit} >{top}/memory.{names[0]} && "
        f"echo {used} >{top}/memory.{names[1]} && "
        f"echo {names[2]}inactive_file {cache} >{top}/memory.stat"
        for top in mounts
    )


@pytest.mark.parametrize("options", ["", "--host"])
def test_growth_is_forecast_against_the_cgroups_limit(options):
    setup = fake_cgroup(400 * MIB, 390 * MIB, 190 * MIB)
    done = with_mounts(setup, f"{CULENS} run {options} -o out.culens -- {HEAP} queue")
    (growth,) = report("out.culens")["findings"]
    assert "so it would reach its cgroup's limit of 400 MiB in" in growth["message"]
    assert "cgroup's limit" in done.stderr and growth["cgroup_limit"] == 400 * MIB
    # 200 MiB were left, and the program takes 75 MiB.
    assert 115 * MIB < growth["seconds_left"] * growth["bytes_per_second"] < 285 * MIB


def test_a_limit_beyond_the_machines_memory_is_not_the_one():
    with_mounts(fake_cgroup(1 << 50, 0, 0), f"{CULENS} run -o out.culens -- {HEAP} queue")
    (growth,) = report("out.culens")["findings"]
    assert "so the host would run out" in growth["message"] and "cgroup_limit" not in growth


def mocks(*names):
    Path("bin").mkdir()
    for name in names:
        Path("bin", name).write_text("#!/bin/sh\n")
        Path("bin", name).chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}


IN_IMAGE = 'run -v "$PWD:/out" ... IMAGE culens run -o /out/run.culens -- COMMAND'


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("docker run --gpus all image python x.py", "docker " + IN_IMAGE),
        ("bin/podman run image", "podman " + IN_IMAGE),
        ("sudo -u root nerdctl run image", "nerdctl " + IN_IMAGE),
        ("env A=1 timeout 9 docker exec box x", "docker exec ... CONTAINER culens run -- COMMAND"),
        ("docker compose up", "SERVICE culens run -o /out/run.culens -- COMMAND"),
        ("apptainer exec a.sif x", "apptainer exec --nv ... IMAGE culens run -- COMMAND"),
        ("singularity run a.sif", "singularity exec --nv ... IMAGE culens run -- COMMAND"),
        ("enroot start box", "NAME culens run -o /out/run.culens -- COMMAND"),
        ("kubectl exec pod -- x", "kubectl exec ... POD -- culens run -- COMMAND"),
        ("srun -N2 docker run image", "srun ... culens run -- COMMAND"),
        ("mpirun.openmpi -n 2 x", "mpirun ... culens run -- COMMAND"),
        ("ssh node x", "ssh ... HOST culens run -- COMMAND"),
        ("sudo python x.py", "sudo ... culens run -- COMMAND"),
    ],
)
def test_from_the_wrong_side_it_says_what_to_do(command, advice):
    names = "docker podman nerdctl sudo apptainer singularity enroot kubectl srun ssh"
    done, _ = record(*command.split(), env=mocks(*names.split(), "mpirun.openmpi"))
    assert "no process used CUDA" in done.stderr and done.stderr.endswith(advice + "\n")
    assert advice in culens("report", "out.culens").stdout


@pytest.mark.parametrize("words", [["run", "--host"], ["trace"], ["profile"]])
def test_each_command_says_it_also_through_a_shell(words):
    done = culens(*words, "--", "sh", "-c", "cd . && docker run image", env=mocks("docker"))
    assert "docker " + IN_IMAGE in done.stderr


def test_no_advice_where_none_is_needed():
    env = mocks("mpirun")
    Path("bin/mpirun").write_text('#!/bin/sh\nexec "$@"\n')
    assert "COMMAND" not in record("mpirun", LIVES, "calls", 1, env=env)[0].stderr
    assert record("echo", "docker", "run")[0].stderr == "culens: no process used CUDA\n"
