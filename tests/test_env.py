"""`culens env`: each process records itself, whoever starts it."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CULENS,
    ROOT,
    SAXPY,
    TIMEOUT,
    build,
    culens,
    eventually,
    marked,
    read_until,
    record,
    report,
    run,
)
from inside import WITH_BINDING, own_line, recording_itself, script, start_recording_itself

pytestmark = pytest.mark.any_driver
SERVER = "tests/programs/server.py"


def shell(commands, **options):
    return run("sh", "-ec", commands, env={"PATH": f"{CULENS.parent}:{os.defpath}"}, **options)


def titles_in(path):
    done = culens("report", "--json", path, status=None)
    return sorted(x["title"] for x in json.loads(done.stdout)["processes"]) if done.stdout else []


def serve(*words):
    command = [sys.executable, ROOT / SERVER, *words]
    with start_recording_itself(command) as server:
        read_until(server.stdout, "served\n")
        eventually(lambda: titles_in("recordings") == ["worker-0", "worker-1", "worker-2"])
        server.communicate(b"\n", timeout=TIMEOUT)
    assert server.returncode == 0
    summary = report("recordings")
    assert summary["complete"] and len(summary["recordings"]) == 3
    assert culens("report", "recordings").stdout.count(".culens: worker-") == 3
    return summary


ENDINGS = pytest.mark.parametrize("words", [["spawn"], ["fork"], ["spawn", "_exit"]], ids=" ".join)


@ENDINGS
def test_healthy_workers_that_are_stopped_get_no_finding(words):
    assert serve(*words, "healthy")["findings"] == []
    assert report("--leaks=all", "recordings")["findings"] == []


@ENDINGS
def test_a_leak_for_each_request_is_one_growth_for_all_workers(words):
    (finding,) = serve(*words, "leaky")["findings"]
    assert (finding["rule"], finding["count"], len(finding["pids"])) == ("growth", 180, 3)
    assert [own_line(finding["stack"], "server.py")] == marked(SERVER, "reply")
    assert all(f"(worker-{n})" in finding["text"] for n in range(3))


def test_what_exit_would_leak_is_growth_after_an_exit_with_no_handlers():
    source = """
        void last(void) { _exit(0); }
        int main(int count, char **words) {
            CUcontext context; CUdeviceptr block;
            if (count > 1) atexit(last);
            cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
            for (int i = 0; i < 50; i++) cuMemAlloc_v2(&block, 512);
            count > 1 ? exit(0) : _exit(0);
        }
    """
    program = build("exits", source, "-l:libcuda.so.1")
    assert [x["rule"] for x in record(program, "handlers")[1]["findings"]] == ["leak"]
    assert [(x["rule"], x["count"]) for x in record(program)[1]["findings"]] == [("growth", 50)]


def test_eval_records_what_starts_afterwards_and_unset_undoes_it():
    done = shell(
        f"""
        export LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0; env | sort >before
        eval "$(culens env -o "it's 100% new/deep")"; eval "$(culens env -o "it's 100% new/deep")"
        echo "$LD_PRELOAD"; (cd / && {SAXPY}); sh -c '{SAXPY}; true'; ls >/dev/null
        eval "$(culens env --unset)"; {SAXPY}; env | sort | cmp - before
        """
    )
    assert done.stdout.split("\n")[0] == f"{BUILD}/lib/culens/libculens-agent.so:libm.so.6"
    summary = report("it's 100% new/deep")
    assert [(x["ending"], x["status"]) for x in summary["recordings"]] == [("exited", 0)] * 2
    assert summary["complete"] and "culens:" not in done.stderr
    for file in Path("it's 100% new/deep").iterdir():
        assert file.name.startswith("saxpy.") and file.stat().st_mode & 0o777 == 0o600


def test_an_installation_with_a_space_in_its_path_works():
    for folder in ("bin", "lib/culens"):
        shutil.copytree(BUILD / folder, Path("my tools") / folder)
    shell(f"""eval "$('my tools/bin/culens' env -o out)"; {SAXPY}""")
    assert report("out")["calls"]["cuInit"] == 1
    done = run("my tools/bin/culens", "env", "-o", "my out", status=2)
    assert "LD_PRELOAD cannot hold a space" in done.stderr and not done.stdout


def test_the_program_has_no_child_no_signal_and_no_descriptor_of_it():
    source = """
        import signal
        signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
        import ctypes; cuda = ctypes.CDLL("libcuda.so.1")
        before = sorted(os.listdir("/proc/self/fd"))
        _agent.mark("start")
        assert _agent.is_traced() and sorted(os.listdir("/proc/self/fd")) == before
        allocate()
        try:
            print(os.waitpid(-1, os.WNOHANG | 0x40000000))
        except ChildProcessError:
            print("no child", flush=True)
        os.close(1)
        sys.stdin.readline()
    """
    with start_recording_itself(script(source)) as program:
        # Its output ends while it and its recorder still run.
        assert program.stdout.read() == b"no child\n"
        program.stdin.close()
    assert report("recordings")["complete"]


def test_a_kill_of_the_whole_group_leaves_a_whole_recording():
    command = script("[allocate() for _ in range(7)]; os.killpg(0, 9)")
    run(*command, env=recording_itself(), status=-signal.SIGKILL, start_new_session=True)
    summary = report("recordings")
    assert summary["complete"] and summary["calls"]["cuMemAlloc_v2"] == 7
    assert summary["processes"][0]["ending"] in ("killed", "unknown")


def test_an_exec_gets_another_file_and_a_cleared_environment_does_no_harm():
    source = """
        kept = dict(os.environ); os.environ.clear(); os.chdir("/")
        for _ in range(50 if len(sys.argv) < 2 else 1): allocate()
        if len(sys.argv) < 2: os.execve(sys.executable, [sys.executable, __file__, "again"], kept)
    """
    run(*script(source), env=recording_itself())
    summary = report("recordings")
    first, second = summary["processes"]
    assert first["pid"] == second["pid"] and summary["calls"]["cuMemAlloc_v2"] == 51
    assert summary["complete"] and "leak" not in [x["rule"] for x in summary["findings"]]


def test_forks_before_cuinit_get_files_and_one_after_it_stays_in_its_parents():
    source = """
        _agent.mark("the parent is recorded first")
        if not os.fork(): allocate(); os._exit(0)
        os.wait(); cuda = driver()
        if not os.fork(): cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 512); os._exit(0)
        os.wait()
    """
    run(*script(source), env=recording_itself())
    summary = report("recordings")
    assert (len(summary["recordings"]), len(summary["processes"])) == (2, 3)
    assert summary["complete"] and [x["rule"] for x in summary["findings"]] == ["fork-after-init"]


def test_a_process_that_only_marks_leaves_no_file():
    run(*script("_agent.mark('a'); assert _agent.is_traced()"), env=recording_itself())
    assert "has no recording in it" in culens("report", "recordings", status=2).stderr
    assert not list(Path("recordings").iterdir())


def test_findings_go_to_the_log_and_failures_to_the_hook():
    env = recording_itself("recordings", "--log-file", "log", "--on-failure", "cat >>failures")
    for _ in range(2):
        done = run(*script("os.environ.clear(); assert launch(allocate(), 2048)"), env=env)
    assert report("recordings")["complete"] and "culens:" not in done.stderr
    pids = [x["pid"] for x in report("recordings")["processes"]]
    assert all(f"culens: [{pid}] error: launch-config" in Path("log").read_text() for pid in pids)
    assert len(Path("failures").read_text().splitlines()) == 2


def test_the_heap_can_be_tracked_too():
    run(*script("allocate()"), env=(env := recording_itself("recordings", "--host")))
    assert '"kind":"heap"' in culens("memory", "--json", "recordings", env=env).stdout
    assert "ended after" in culens("memory", "--watch", "recordings", env=env).stdout
    assert len(list(Path("recordings").iterdir())) == 1


def test_a_log_that_cannot_be_written_costs_no_recording():
    Path("gone").mkdir()
    env = recording_itself("recordings", "--log-file", "gone/%p.log")
    Path("gone").rmdir()
    done = run(SAXPY, env=env)
    (process,) = report("recordings")["processes"]
    assert f"gone/{process['pid']}.log" in done.stderr and "recorded all the same" in done.stderr


def test_a_subreaper_does_not_get_its_recorder_back():
    source = """
        libc, is_one = ctypes.CDLL(None), ctypes.c_int()
        libc.prctl(36, 1, 0, 0, 0); allocate(); libc.prctl(37, ctypes.byref(is_one), 0, 0, 0)
        try: os.waitpid(-1, os.WNOHANG)
        except ChildProcessError: print("no child", is_one.value)
    """
    assert run(*script(source), env=recording_itself()).stdout == "no child 1\n"


def test_a_daemon_that_outlives_the_parent_which_initialised_cuda_is_told_of():
    source = """
        cuda = driver(); folder = _agent.folder()
        if os.fork(): sys.exit()
        while os.path.exists(folder): time.sleep(0.01)
        assert cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 512)
    """
    run(*script(source), env=recording_itself())
    assert [x["rule"] for x in report("recordings")["findings"]] == ["fork-after-init"]


def test_culens_run_takes_precedence():
    culens("run", "-o", "out.culens", "--", SAXPY, env=recording_itself())
    assert report("out.culens")["calls"]["cuInit"] == 1 and not list(Path("recordings").iterdir())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"CULENS_ENV_OUTPUT": "/no/such/folder"}, "cannot write in '/no/such/folder'"),
        ({"CULENS_ENV_PROGRAM": "/no/culens"}, "cannot start /no/culens: No such file"),
    ],
)
def test_a_process_that_cannot_be_recorded_says_so_and_runs_on(change, complaint):
    done = run(SAXPY, env=recording_itself() | change)
    assert done.stdout == run(SAXPY).stdout
    assert done.stderr.count("is not traced") == 1 and complaint in done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "needs either -o DIR or --unset"),
        (["-o", "file"], "is not a folder"),
        (["-o", "file/below"], "Not a directory"),
        (["-o", "out", "--", "python"], "takes no command"),
        (["-o", "out", "--min-free", "lots"], "--min-free needs"),
        (["-o", "out", "--log-file", "none/log"], "cannot write 'none/log'"),
        (["-o", "out", "--log-file", "%z"], "after % must come"),
    ],
)
def test_bad_usage_prints_nothing_for_the_shell(words, complaint):
    Path("file").touch()
    done = culens("env", *words, status=2)
    assert complaint in done.stderr and not done.stdout


def test_plain_lines_are_the_same_variables():
    lines = culens("env", "-o", "recordings", "--plain").stdout.splitlines()
    assert WITH_BINDING | dict(line.split("=", 1) for line in lines) == recording_itself()


def test_a_title_that_is_written_over_the_arguments_is_shown():
    source = """
        int main(int count, char **words) {
            cuInit(0);
            memset(words[0], 0, words[1] + strlen(words[1]) - words[0]);
            strcpy(words[0], "engine: rank 3 \\033[2J");
            return getchar() != '\\n';
        }
    """
    command = [build("titled", source, "-l:libcuda.so.1"), "x" * 40]
    with start_recording_itself(command) as program:
        eventually(lambda: titles_in("recordings") == ["engine: rank 3 \033[2J"])
        program.communicate(b"\n", timeout=TIMEOUT)
    assert "engine: rank 3 \\x1b[2J: 1 call" in culens("report", "recordings").stdout
    assert report("recordings")["processes"][0]["command"] == list(map(str, command))
