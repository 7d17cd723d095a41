"""The program is unchanged: its status, streams, signals, terminal and job control."""

import os
import pty
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CULENS,
    SAXPY,
    TIMEOUT,
    build,
    children_of,
    culens,
    environment,
    eventually,
    read_until,
    record,
    report,
    run,
    start,
    state_of,
)

# Prints each signal that it gets, until its input ends.
ECHO_SIGNALS = """#include <signal.h>
static void echo(int number) { dprintf(1, "got %d\\n", number); }
int main(void) {
    int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGRTMIN + 1};
    char line[100];
    for (int i = 0; i < 6; i++) signal(numbers[i], echo);
    dprintf(1, "ready %d\\n", getpid());
    while (fgets(line, sizeof(line), stdin)) dprintf(1, "read %s", line);
    return 3;
}"""
RUN = ["run", "-o", "out.culens", "--"]


def start_echo(**options):
    process = start(*RUN, build("echo", ECHO_SIGNALS), **options)
    return process, int(read_until(process.stdout, "\n").split()[1])


@pytest.mark.parametrize("command", ["run", "trace"])
def test_status_and_streams_are_the_programs(command):
    done = culens(command, "--", "sh", "-c", "cat; echo oops >&2; exit 42", input="in", status=42)
    assert (done.stdout, done.stderr) == ("in", "oops\nculens: no process used CUDA\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGABRT, signal.SIGPIPE])
def test_culens_ends_by_the_signal_that_ended_the_program(number):
    record("sh", "-c", f"kill -{int(number)} $$", status=-number)


def test_commands_that_cannot_run():
    Path("out.culens").write_text("precious")
    Path("out.culens.old").write_text("older")
    assert "No such file" in culens(*RUN, "no-such-program", status=127).stderr
    assert "Permission denied" in culens(*RUN, "./out.culens", status=126).stderr
    assert "no/where" in culens("run", "-o", "no/where", "--", "touch", "ran", status=125).stderr
    kept = {path.name: path.read_text() for path in Path().iterdir()}
    assert kept == {"out.culens": "precious", "out.culens.old": "older"}


def test_signal_state_descriptors_and_limits_are_inherited():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    for command in (
        ["grep", "^Sig[BI]", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
    ):
        bare = run(*command, preexec_fn=prepare)
        assert culens(*RUN, *command, preexec_fn=prepare).stdout == bare.stdout


def test_closing_stdout_is_seen_at_once():
    process = start(*RUN, "sh", "-c", "exec >&-; read line")
    assert process.stdout.read() == b""
    process.communicate(b"\n", TIMEOUT)
    assert process.returncode == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to culens", "to the group"])
def test_each_signal_arrives_exactly_once(send):
    process, _ = start_echo(start_new_session=True)
    # A real-time signal is queued, so a second copy could not merge with the first.
    for number in (signal.SIGRTMIN + 1, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        send(process.pid, number)
        assert read_until(process.stdout, "\n") == f"got {int(number)}\n"
    os.kill(process.pid, signal.SIGUSR2)
    assert read_until(process.stdout, "\n") == "got 12\n"
    assert process.communicate(timeout=TIMEOUT)[0] == b""
    assert process.returncode == 3


def test_nothing_else_can_be_taken_for_culens_by_pidof_or_pkill():
    process, _ = start_echo()
    witness = Path("/proc", str(eventually(lambda: children_of(process)[1:])[0]))
    eventually(lambda: (witness / "exe").resolve() != CULENS and (witness / "cmdline").read_text())
    assert "culens" not in (witness / "comm").read_text() + (witness / "cmdline").read_text()
    process.communicate(timeout=TIMEOUT)


@pytest.mark.parametrize("continued", ["culens", "the program"])
def test_culens_stops_and_goes_on_with_the_program(continued):
    process, program = start_echo(preexec_fn=os.setpgrp)
    process.send_signal(signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert state_of(program) == "T"
    os.kill(process.pid if continued == "culens" else program, signal.SIGCONT)
    assert process.communicate(b"x\n", TIMEOUT)[0] == b"read x\n"
    assert process.returncode == 3


class Terminal:
    def __init__(self, *command, env=None):
        self.pid, fd = pty.fork()
        if not self.pid:
            os.execvpe(command[0], list(map(str, command)), environment(env))
        self.screen = os.fdopen(fd, "rb+", buffering=0)

    def type(self, keys, until):
        self.screen.write(keys.encode())
        return read_until(self.screen, until)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.screen.close()
        os.waitpid(self.pid, 0)


def test_ctrl_c_ctrl_z_and_fg_in_an_interactive_shell():
    build("echo", ECHO_SIGNALS)
    with Terminal("bash", "--norc", "-i", env={"PS1": "prompt> ", "HISTFILE": ""}) as terminal:
        terminal.type("", "prompt> ")
        terminal.type(f"{CULENS} run -o out.culens -- ./echo\n", "ready ")
        program = int(terminal.type("", "\n"))
        terminal.type("\x03", "got 2")
        assert "got" not in terminal.type("first\n", "read first")
        assert "Stopped" in terminal.type("\x1a", "prompt> ")
        assert state_of(program) == "T"
        terminal.type("fg\n", "./echo")
        eventually(lambda: state_of(program) != "T")
        terminal.type("second\n", "read second")
        terminal.type("\x04", "prompt> ")
        terminal.type("echo status $?\n", "status 3")


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(env, coloured):
    env = {"TERM": "xterm", "NO_COLOR": ""} | env
    with Terminal(CULENS, "trace", "--", SAXPY, env=env) as terminal:
        assert ("\033[" in terminal.type("", "exited with 0")) == coloured


def test_a_static_program_is_named_as_such():
    Path("static.c").write_text("int main(void) { return 5; }")
    run("cc", "-static", "static.c", "-o", "static")
    done, summary = record("static", env={"PATH": f"/nowhere:{Path.cwd()}"}, status=5)
    assert "'static' is statically linked" in done.stderr
    assert not summary["complete"]
    assert "statically linked" in summary["recordings"][0]["blind_spots"][0]


def test_a_setuid_program_is_named_as_such():
    if os.geteuid() or os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("making a setuid program takes root, and a file system that honours it")
    shutil.copy(shutil.which("true"), "privileged")
    os.chown("privileged", 65534, 65534)
    os.chmod("privileged", 0o4755)
    assert "'./privileged' is setuid" in record("./privileged")[0].stderr


def test_the_recordings_name_and_mode():
    process = start("run", SAXPY)
    process.communicate(timeout=TIMEOUT)
    host = os.uname().nodename
    (path,) = Path().iterdir()
    assert path.name == f"saxpy.{host}.{process.pid}.culens"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    culens("run", "-o", "%h-%q{RANK}-%%.culens", "--", "true", env={"RANK": "3"})
    assert Path(f"{host}-3-%.culens").exists()
    assert "RANK is not set" in culens("run", "-o", "%q{RANK}", "--", "true", status=125).stderr
    assert "after %" in culens("run", "-o", "a%", "--", "true", status=125).stderr


def test_a_file_in_the_way_is_kept():
    record(SAXPY)
    assert record("true")[1]["calls"] == {}
    assert report("out.culens.old")["calls"]["cuInit"] == 1


def test_python_with_ctypes_and_multiprocessing():
    script = """if True:
        import ctypes, multiprocessing
        def work(): assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start(); worker.join(); work()"""
    processes = record(sys.executable, "-c", script)[1]["processes"]
    assert [(process["calls"], process["status"]) for process in processes] == [(1, 0), (1, 0)]


def test_an_installation_can_be_moved_even_to_a_path_with_spaces():
    subprocess.run(["cmake", "--install", BUILD, "--prefix", "here"], check=True)
    installed = {str(path.relative_to("here")) for path in Path("here").rglob("*/*/*")}
    assert {name for name in installed if name.startswith("lib/culens/")} == {
        "lib/culens/libculens-agent.so",
        "lib/culens/libculens-agent-host.so",
        "lib/culens/cl-witness",
        "lib/culens/cl-probe",
        "lib/culens/libcl-echo.so",
    }
    assert "share/man/man1/culens.1" in installed
    Path("here").rename("some: where")
    Path("link").symlink_to("some: where/bin/culens")
    assert "cuInit(Flags=0)" in run("./link", "trace", "--", SAXPY).stderr
