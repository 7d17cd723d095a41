"""culens.on_failure() and culens.run() of the Python package."""

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from textwrap import dedent

import culens
import harness
import pytest
from harness import CULENS, ROOT, TIMEOUT, environment, marked, record
from pythons import python

pytestmark = pytest.mark.any_driver
SOURCE = "tests/programs/failing_cuda.py"
IMPORTS = {
    "PYTHONPATH": f"{ROOT}/bindings/python:{ROOT}/tests/programs",
    "PYTHONDONTWRITEBYTECODE": "1",
}
PRELUDE = """
import culens, os, sys, threading
from failing_cuda import load, launch_too_wide
def say(*words): os.write(1, (" ".join(map(str, words)) + "\\n").encode())
def say_size(failure): say(failure.kernels[0].size)
"""


def program(body, interpreter=sys.executable):
    return [interpreter, "-c", PRELUDE + dedent(body)]


def traced(body, interpreter=sys.executable, **more):
    return record(*program(body, interpreter), env=IMPORTS, **more)[0]


@pytest.mark.parametrize("label", ["3.9", "3.14"])
def test_a_program_that_dies_of_the_error_gets_its_callback_and_the_tree(label):
    body = """
    @culens.on_failure
    def explain(failure):
        say(failure.action, failure.call, failure.error, failure.pid == os.getpid())
        say(failure.kernels[0])
    load(4356) or sys.exit(3)
    """
    first, *tree = traced(body, python(label), status=3).stdout.splitlines()
    assert first == "load cuModuleLoadData CUDA_ERROR_INVALID_PTX True"
    assert tree[0] == "big" and any("over the limit of 4,352" in line for line in tree)
    assert any("state" in line for line in tree)


def test_it_is_called_while_the_program_runs_and_an_exception_in_it_does_no_harm():
    body = """
    called = threading.Semaphore(0)
    @culens.on_failure
    def faulty(failure):
        say_size(failure)
        called.release()
        raise SystemExit("in the callback")
    for size in 5000, 5004:
        load(size)
        called.acquire()
    say(faulty.__name__)
    """
    done = traced(body)
    assert done.stdout.split() == ["5000", "5004", "faulty"]
    assert done.stderr.count("SystemExit: in the callback") == 2


def test_removal_delivers_what_came_before_and_nothing_after():
    body = """
    def once(failure):
        say("once")
        hook.remove()
    hook = culens.on_failure(once)
    with culens.on_failure(say_size):
        load(5000)
        load(5004)
    say("removed")
    load(5008)
    hook.remove()
    """
    said = traced(body).stdout.split()
    assert said.count("once") == 1
    assert [word for word in said if word != "once"] == ["5000", "5004", "removed"]


def test_each_process_of_a_fork_hears_of_its_own_failures():
    body = """
    import multiprocessing
    culens.on_failure(lambda failure: say(role, failure.kernels[0].size))
    role = "child"
    if not os.fork():
        load(5000)
        sys.exit()
    os.wait()
    role = "worker"
    worker = multiprocessing.get_context("fork").Process(target=load, args=[5004])
    worker.start()
    worker.join()
    role = "parent"
    load(5008)
    """
    assert traced(body).stdout.splitlines() == ["child 5000", "worker 5004", "parent 5008"]


def test_a_worker_that_imports_the_program_afresh_gets_its_callback():
    body = """
    import multiprocessing
    culens.on_failure(say_size)
    if __name__ == "__main__":
        for size, method in (5000, "spawn"), (5004, "forkserver"):
            worker = multiprocessing.get_context(method).Process(target=load, args=[size])
            worker.start()
            worker.join()
    """
    Path("program.py").write_text(PRELUDE + dedent(body))
    done, _ = record(sys.executable, "program.py", env=IMPORTS)
    assert done.stdout.split() == ["5000", "5004"]


def test_a_callback_that_hangs_delays_the_exit_for_a_bounded_time():
    body = """
    culens._hook.DRAIN_SECONDS = 0.5
    started = threading.Event()
    culens.on_failure(lambda failure: (started.set(), threading.Event().wait()))
    load(5000)
    say(started.wait())
    """
    assert traced(body).stdout == "True\n"


@pytest.mark.parametrize(
    ("env", "reason"), [({}, "does not trace"), ({"CULENS_CHANNEL": "."}, "does not answer")]
)
def test_without_culens_it_warns_once(env, reason):
    body = """
    culens.on_failure(say).remove()
    culens.on_failure(say)("still callable")
    """
    done = harness.run(*program(body), env=IMPORTS | env)
    assert done.stdout == "still callable\n"
    assert done.stderr.count("culens run --") == 1 and reason in done.stderr


def test_a_long_path_and_lines_in_pieces(monkeypatch, capsys):
    folder = Path("f" * 200).resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CULENS_CHANNEL", str(folder))
    line = (
        '{"action":"compile","call":"c","api":"a","error":"e","pid":%d,"tid":1,"start_ns":2,'
        '"monotonic_ns":9000000000000000000,'
        '"stack":[{"function":null}],"log":["%s"],"added_later":1}\n'
    )
    text = line % (1, "other") + "corrupt\n" + line % (os.getpid(), "é" * 200_000) + '{"torn'
    failures = []
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("failures")
        server.listen()
        with culens.on_failure(failures.append), server.accept()[0] as connection:
            connection.sendall(text.encode())
    (failure,) = failures
    assert failure.log == ("é" * 200_000,) and failure.kernels == ()
    assert failure.stack == (culens.Frame(None, None, None),)
    assert capsys.readouterr().err.count("culens: ignoring") == 1


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("CULENS", str(CULENS))
    defaults = {"env": environment(IMPORTS), "timeout": TIMEOUT, "options": ["-o", "out.culens"]}
    defaults |= {"capture_output": True, "text": True}
    return lambda body, **options: culens.run(program(body), **defaults | options)


def test_run_calls_back_outside_a_program_that_is_killed(run):
    failures = []
    body = "load(4356); launch_too_wide(); say(input()); os.kill(os.getpid(), 9)"
    done = run(body, on_failure=failures.append, input="passed on\n")
    assert (done.returncode, done.stdout) == (-9, "passed on\n")
    assert "param-overflow" in done.stderr and Path("out.culens").exists()
    load, launch = failures
    assert (load.action, load.api, load.kernel, load.skipped) == ("load", "driver", None, 0)
    assert load.pid != os.getpid() and load.log and load.library_stack
    assert load.stack[0] == culens.Frame("load", str(ROOT / SOURCE), marked(SOURCE, "load")[0])
    (kernel,) = load.kernels
    assert (kernel.name, kernel.size, kernel.limit, kernel.fits) == ("big", 4356, 4352, False)
    assert [(x.name, x.offset, x.size) for x in kernel.params] == [("state", 0, 4356)]
    assert (launch.action, launch.kernel, launch.args["blockDimX"]) == ("launch", "big", 2048)
    assert launch.params == (7,) and launch.named_params == () and launch.kernels[0].fits


def test_run_calls_back_in_the_calling_thread_and_raises_its_error_at_the_end(run):
    os.mkfifo("answer")

    def answer(failure):
        Path("answer").write_text(threading.current_thread().name)
        raise LookupError(failure.call)

    body = "load(5000); open('ended', 'w').write(open('answer').read())"
    with pytest.raises(LookupError, match="cuModuleLoadData"):
        run(body, on_failure=answer)
    assert Path("ended").read_text() == threading.current_thread().name


def test_run_checks_and_times_out_as_subprocess_does(run):
    with pytest.raises(subprocess.CalledProcessError, match="status 3"):
        run("sys.exit(3)", check=True)
    reader, writer = os.pipe()
    with pytest.raises(subprocess.TimeoutExpired):
        run("threading.Event().wait()", timeout=0.5, capture_output=False, stdout=writer)
    os.close(writer)
    with open(reader) as output:
        assert output.read() == ""  # It ends only when the program has.
    with pytest.raises(TypeError, match="lists of words"):
        culens.run("python train.py")


def test_a_with_block_gets_its_own_failures_even_if_they_repeat():
    body = """
    load(5000)
    for _ in range(2):
        with culens.on_failure(say_size):
            load(4356)
    """
    assert traced(body).stdout.split() == ["4356", "4356"]
