"""Each way to install with pip, in a fresh environment outside the checkout."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import pythons
from harness import ROOT, run
from installing import BARE, FILES, FIND_COMMAND, check_finds_a_leak, files_under, new_venv, wheel

ENTRY_POINT = """from importlib.metadata import distribution
from importlib.util import find_spec
(entry,) = distribution("culens").entry_points
print(entry.group, entry.name, find_spec(entry.value).name)"""


def pip(python, *words, env=None):
    """With no limit on its time, since it may compile."""
    command = [python, "-m", "pip", *words]
    env = os.environ | {"PYTHONPATH": ""} | (env or {})
    return subprocess.run(command, capture_output=True, text=True, env=env)


def install(python, *words, env=None):
    done = pip(python, "install", *words, env=env)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


def copy_of_checkout():
    """The files as they are now, committed or not."""
    listing = run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            Path("checkout", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("checkout", name))
    return Path("checkout").resolve()


def git_url():
    folder = copy_of_checkout()
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, copy_of_checkout, git_url])
def test_an_install_finds_a_leak_and_uninstalls_cleanly(source):
    venv = new_venv()
    python, before = venv / "bin/python", files_under(venv)
    install(python, source())
    shutil.rmtree("checkout", ignore_errors=True)

    assert [name for name in FILES if not (venv / name).exists()] == []
    check_finds_a_leak(venv / "bin/culens")
    script = "import ctypes, culens; print(culens.params(ctypes.c_double * 3).size)"
    assert run(python, "-c", script, env=BARE).stdout == "24\n"
    assert run(python, "-c", ENTRY_POINT, env=BARE).stdout == "pytest11 culens pytest_culens\n"
    active = BARE | {"PATH": f"{venv}/bin:{BARE['PATH']}"}
    checks = json.loads(run("culens", "doctor", "--json", env=active).stdout)["checks"]
    (module,) = (Path(x["path"]) for x in checks if x["name"] == "Python module")
    assert module.is_relative_to(venv) and module.with_name("py.typed").exists()

    assert pip(python, "uninstall", "-y", "culens").returncode == 0
    assert files_under(venv) == before


@pytest.mark.parametrize("scheme", ["--user", "--prefix"])
def test_outside_a_virtual_environment(scheme):
    prefix, python = Path("some prefix").resolve(), pythons.python("3.9")
    env = {"PYTHONUSERBASE": str(prefix)}
    place = [scheme] if scheme == "--user" else [scheme, prefix]
    install(python, "--no-index", "--ignore-installed", *place, wheel(), env=env)
    check_finds_a_leak(prefix / "bin/culens")
    assert run(python, "-c", FIND_COMMAND, env=BARE | env).stdout == f"{prefix}/bin/culens\n"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = new_venv(tmp_path_factory.mktemp("venv"))
    install(folder / "bin/python", "--no-index", wheel())
    return folder


def test_through_a_link_as_pipx_makes(venv):
    Path("culens").symlink_to(venv / "bin/culens")
    check_finds_a_leak("./culens")


def test_the_module_prefers_its_own_command_to_a_stranger_but_not_to_the_variable(venv):
    stranger = Path("culens").resolve()
    stranger.symlink_to(shutil.which("true"))
    env = BARE | {"PATH": os.getcwd()}
    command = [venv / "bin/python", "-c", FIND_COMMAND]
    assert run(*command, env=env).stdout == f"{venv}/bin/culens\n"
    assert run(*command, env=env | {"CULENS": str(stranger)}).stdout == f"{stranger}\n"


def test_the_program_inherits_what_it_would_without_culens(venv):
    """Python would ignore SIGPIPE and SIGXFSZ, and set LC_CTYPE."""
    show = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "$LC_CTYPE"']
    options = {
        "env": {"LANG": "C", "LC_ALL": "", "LC_CTYPE": ""},
        "preexec_fn": lambda: signal.signal(signal.SIGUSR1, signal.SIG_IGN),
    }
    traced = run(venv / "bin/culens", "run", "--", *show, **options)
    assert traced.stdout == run(*show, **options).stdout


def test_a_type_checker_sees_the_modules_types(venv):
    Path("user.py").write_text("import culens\nname: str = culens.params(1).size\n")
    command = [sys.executable, "-m", "mypy", "--python-executable", venv / "bin/python", "user.py"]
    assert 'expression has type "int"' in run(*command, env=BARE, status=1).stdout


def test_the_module_alone_has_the_same_version_and_entry_point(venv):
    python = new_venv() / "bin/python"
    install(python, copy_of_checkout() / "bindings/python")
    script = ENTRY_POINT + "\nprint('culens', distribution('culens').version)"
    version = run(venv / "bin/culens", "--version").stdout
    assert run(python, "-c", script, env=BARE).stdout == f"pytest11 culens pytest_culens\n{version}"
    found = run(python, "-c", FIND_COMMAND, env=BARE | {"PATH": f"{venv}/bin"})
    assert found.stdout == f"{venv}/bin/culens\n"


def test_a_build_without_the_libraries_says_what_to_install():
    hidden = {
        "CMAKE_ARGS": "-DCMAKE_FIND_ROOT_PATH=/nowhere -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"
    }
    done = pip(sys.executable, "wheel", "--no-build-isolation", copy_of_checkout(), env=hidden)
    assert done.returncode == 1
    assert "apt-get install libzstd-dev liblz4-dev libjansson-dev" in done.stderr
