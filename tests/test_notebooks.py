"""The Jupyter kernel and the IPython extension, with a real ipykernel."""

import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from harness import CULENS, ROOT, TIMEOUT, culens, environment, eventually, record, report, run

pytest.importorskip("ipykernel")
jupyter_client = pytest.importorskip("jupyter_client")

START = "import culens; from device import *"
LEAK = "size = 4096\nfor _ in range(40):\n    alloc(out, size)"
BAD_FREE = "alloc(out, 64), free(address)\nfree(address)"


def private(**more):
    """Variables that keep the user's own Jupyter out of a test."""
    here = Path.cwd()
    names = ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "XDG_STATE_HOME")
    return {name: str(here / name.lower()) for name in names} | {
        "PYTHONPATH": f"{ROOT}/tests/programs",
        "PYTHONDONTWRITEBYTECODE": "1",
        **more,
    }


def install(*words, command=CULENS, **options):
    env = private(PYTHONPATH=f"{ROOT}/bindings/python", CULENS=str(command))
    return run(sys.executable, "-m", "culens", "install-kernel", *words, env=env, **options)


@dataclass
class Outcome:
    printed: str
    displays: list


class Notebook:
    def __init__(self, **variables):
        specs = jupyter_client.kernelspec.KernelSpecManager(
            kernel_dirs=[f"{private()['JUPYTER_DATA_DIR']}/kernels"]
        )
        self.manager = jupyter_client.KernelManager(
            kernel_name="culens",
            kernel_spec_manager=specs,
            transport="ipc",
            ip="kernel",
            shutdown_wait_time=TIMEOUT,
        )
        self.manager.start_kernel(env=environment(private(**variables)))
        self.client = None

    def connect(self):
        if self.client:
            self.client.stop_channels()
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(TIMEOUT)

    def run(self, cell, error=None, interrupt_at=None):
        outcome = Outcome("", [])

        def take(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                outcome.printed += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self.manager.interrupt_kernel()
            elif kind in ("display_data", "execute_result"):
                outcome.displays.append(content["data"])

        reply = self.client.execute_interactive(
            dedent(cell), output_hook=take, stop_on_error=False, timeout=TIMEOUT
        )["content"]
        assert reply.get("ename") == error, reply
        return outcome

    def value(self, expression):
        return json.loads(self.run(f"import json; print(json.dumps({expression}))").printed)

    def close(self):
        if self.client:
            self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)


@pytest.fixture
def open_notebook():
    opened = []

    def start(**variables):
        opened.append(Notebook(**variables))
        opened[-1].connect()
        return opened[-1]

    yield start
    for notebook in opened:
        notebook.close()


@pytest.fixture
def notebook(open_notebook):
    install("-o", "recordings")
    started = open_notebook()
    started.run(START)
    return started


def ended_recording(pid, folder="recordings"):
    """Its recorder closes it a moment after the kernel has gone."""
    (path,) = Path(folder).glob(f"*.{pid}.culens")
    eventually(lambda: report(path)["recordings"][0]["ending"])
    return path


def place(stack):
    return stack[0]["file"], stack[0]["line"]


def test_a_leaking_cell_is_named_in_the_notebook_and_in_the_recording(notebook):
    notebook.run(LEAK)
    (shown,) = notebook.run("culens.report(since='In[2]')").displays
    assert "Cell In[2]:3" in shown["text/plain"] and "Cell In[2]:3" in shown["text/html"]
    (shown,) = notebook.run("culens.report()").displays
    assert "Cell In[2]:3" in shown["text/plain"]
    pid = notebook.value("__import__('os').getpid()")
    notebook.manager.shutdown_kernel()

    path = ended_recording(pid)
    (leak,) = report(path)["findings"]
    assert (leak["rule"], leak["count"], place(leak["stack"])) == ("leak", 40, ("Cell In[2]", 3))
    assert "Cell In[2]:3" in culens("memory", "--between", "In[2]", "In[3]", path).stdout
    assert "Cell In[2]:3" not in culens("memory", "--between", "In[3]", "In[4]", path).stdout


def test_code_under_magics_has_its_cell_and_the_line_that_it_has_there(notebook):
    cells = [
        ("%%time\n\nx = 1\nalloc(out, {})", 4),
        ("%%time\nalloc(out, {})\nx = 1", 2),
        ("x = 1\ny = 2\n%time alloc(out, {})", 3),
        ("%%timeit -n1 -r1\nx = 1\nalloc(out, {})", 3),
        ("%%capture\nx = 1\nalloc(out, {})", 3),
        ("%%capture\n%%time\nx = 1\nalloc(out, {})", 4),
        ("import asyncio\nawait asyncio.sleep(0)\nalloc(out, {})", 3),
    ]
    expected = {}
    for number, (cell, line) in enumerate(cells, 2):
        notebook.run(cell.format(number))
        expected[str(number)] = [f"Cell In[{number}]", line]
    places = "{x.bytes: (x.stack[0].file, x.stack[0].line) for x in culens.report('In[2]').held}"
    assert notebook.value(places) == expected


def test_a_function_is_of_the_cell_that_defines_it_and_silent_code_is_no_cell(notebook):
    notebook.run("def grow():\n    alloc(out, 512)")
    notebook.client.execute_interactive("x = 1", silent=True, timeout=TIMEOUT)
    notebook.run("")
    notebook.run("(", error="SyntaxError")
    notebook.run("x = 2\ngrow()")
    stack = notebook.value("[(x.file, x.line) for x in culens.report('In[4]').held[0].stack]")
    assert [x for x in stack if x[0] and x[0].startswith("Cell")] == [
        ["Cell In[2]", 2],
        ["Cell In[4]", 2],
    ]


def test_an_error_is_shown_once_below_the_cell_that_raised(notebook):
    (shown,) = notebook.run(f"{BAD_FREE}\nraise ValueError", error="ValueError").displays
    for text in shown["text/plain"], shown["text/html"]:
        assert "culens: " in text and "bad-free" in text and "Cell In[2]:2" in text
    assert notebook.run("raise ValueError", error="ValueError").displays == []


def test_cells_do_not_wait_for_a_stopped_recorder_and_its_late_answer_is_shown_once(notebook):
    (path,) = Path("recordings").resolve().glob("*.culens")
    (recorder,) = writers_of(path)
    os.kill(recorder, signal.SIGSTOP)
    try:
        assert notebook.run(f"{BAD_FREE};").displays == []
        assert notebook.value("1 + 1") == 2
    finally:
        os.kill(recorder, signal.SIGCONT)
    (shown,) = notebook.run("raise ValueError", error="ValueError").displays
    assert "Cell In[2]:2" in shown["text/plain"]


def writers_of(path):
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if any(x.readlink() == path for x in (process / "fd").iterdir()):
                found.add(int(process.name))
        except OSError:
            continue
    return found


def test_an_interrupt_arrives_exactly_once_and_tracing_goes_on(notebook):
    # The wake-up pipe gets a byte for each delivery, even where Python would merge two.
    counting = """
    import os, select, signal
    reader, writer = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGINT, lambda *_: None)
    previous = signal.set_wakeup_fd(writer)
    print("ready", flush=True)
    select.select([reader], [], [])
    culens.report(), __import__("time").sleep(0.5)
    signal.set_wakeup_fd(previous)
    print(os.read(reader, 100).count(signal.SIGINT))
    """
    assert notebook.run(counting, interrupt_at="ready").printed.split() == ["ready", "1"]
    busy = "print('ready', flush=True)\nwhile True:\n    cuda.cuCtxSynchronize()"
    notebook.run(busy, interrupt_at="ready", error="KeyboardInterrupt")
    notebook.run("alloc(out, 64)")
    assert notebook.value("[x.stack[0].file for x in culens.report('In[4]').held]") == [
        "Cell In[4]"
    ]


@pytest.mark.parametrize("now", [False, True], ids=["polite", "killed"])
def test_the_recording_outlives_a_restart(notebook, now):
    notebook.run(LEAK)
    old = notebook.value("__import__('os').getpid()")
    assert old == notebook.manager.provisioner.pid, "nothing stands between Jupyter and the kernel"
    notebook.manager.restart_kernel(now=now)
    notebook.connect()
    notebook.run(START)
    notebook.run("alloc(out, 64)")

    path = ended_recording(old)
    summary = report(path)
    assert summary["complete"] and summary["calls"]["cuMemAlloc_v2"] == 40
    assert "Cell In[2]:3" in culens("memory", path).stdout
    fresh = notebook.value("culens.report().json")
    assert fresh["calls"]["cuMemAlloc_v2"] == 1
    paths = {path.resolve(), Path(fresh["recordings"][0]["path"])}
    assert set(Path("recordings").resolve().iterdir()) == paths and len(paths) == 2


def test_the_users_preload_configuration_and_files_are_left_alone(open_notebook):
    said = install().stdout
    folder = Path(private()["XDG_STATE_HOME"], "culens")
    assert f"culens report {folder}" in said
    profile = Path(private()["IPYTHONDIR"], "profile_default")
    profile.mkdir(parents=True, exist_ok=True)
    (profile / "ipython_config.py").write_text("c.InteractiveShellApp.extensions = ['mine']")
    Path("mine.py").write_text("def load_ipython_extension(shell): pass")
    Path("json.py").write_text("raise SystemExit('a file beside the notebook was imported')")
    notebook = open_notebook(LD_PRELOAD="libutil.so.1", CULENS_CHANNEL="/of/the/server")
    notebook.run(START)
    assert {"mine", "culens"} <= set(notebook.value("[*get_ipython().extension_manager.loaded]"))
    assert "libutil.so.1" in notebook.value("__import__('os').environ['LD_PRELOAD']")
    assert Path(notebook.value("culens.report().json['recordings'][0]['path']")).parent == folder


def test_a_kernel_whose_culens_has_gone_starts_and_says_so_once(open_notebook):
    Path("moved").symlink_to(CULENS)
    install(command=Path("moved").absolute())
    Path("moved").unlink()
    notebook = open_notebook()
    assert "this kernel is not traced" in notebook.run("x = 1").printed
    assert notebook.run("x = 2").printed == ""
    (shown,) = notebook.run("import culens; culens.report()").displays
    assert "install-kernel" in shown["text/html"]


def test_the_kernel_takes_a_name_and_a_prefix():
    install("--prefix", "prefix", "--name", "traced", "--display-name", "Traced <1>")
    spec = json.loads(Path("prefix/share/jupyter/kernels/traced/kernel.json").read_text())
    assert (spec["display_name"], spec["language"]) == ("Traced <1>", "python")
    assert "cannot name a kernel" in install("--name", "../up", status=2).stderr
    assert "not a program" in install(command="missing", status=2).stderr
    assert not Path(private()["JUPYTER_DATA_DIR"], "kernels").exists()


IPYTHON = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"]


def in_ipython():
    return private(PYTHONPATH=f"{ROOT}/bindings/python:{ROOT}/tests/programs")


def test_load_ext_works_in_any_traced_ipython_and_unload_ends_it():
    lines = ["%load_ext culens", START, "%reload_ext culens", "alloc(out, 1)", "%unload_ext culens"]
    lines += ["alloc(out, 2)", "print([x.stack[0].file for x in culens.report('In[2]').held])"]
    done, _ = record(*IPYTHON, env=in_ipython(), input="\n".join(lines) + "\n")
    assert "'Cell In[4]'" in done.stdout and "'<ipython-input-6-" in done.stdout
    assert "Error" not in done.stdout


def test_load_ext_in_an_untraced_ipython_says_how_to_start():
    done = run(*IPYTHON, env=in_ipython(), input="%load_ext culens\n6 * 7\n")
    assert "culens run -- " in done.stderr and "42" in done.stdout
