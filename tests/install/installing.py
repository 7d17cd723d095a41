"""What `make dist` has built, and virtual environments to install it in."""

import json
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run

LEAKY = BUILD / "standin/leaky"
# No environment is active, and nothing of the checkout's is in reach.
BARE = {"PATH": "/usr/bin:/bin", "PYTHONPATH": "", "VIRTUAL_ENV": "", "CULENS": ""}
FILES = [
    "bin/culens",
    "include/culens.h",
    "lib/libculens.so",
    "lib/libculens.so.1",
    "lib/pkgconfig/culens.pc",
    "lib/cmake/culens/culens-config.cmake",
    "share/man/man1/culens.1",
    "share/man/man3/libculens.3",
    "share/bash-completion/completions/culens",
    "share/zsh/site-functions/_culens",
]
FIND_COMMAND = "from culens._command import find_command; print(find_command())"


def built(pattern):
    found = sorted((ROOT / "dist").glob(pattern))
    return found[-1] if found else pytest.skip("run `make install-test`, which builds dist/")


def wheel():
    return built("culens-*.whl")


def tarball():
    return built("culens-*-glibc*.tar.gz")


def sdist():
    return built(tarball().name.split("-linux")[0] + ".tar.gz")


def new_venv(name="venv", python=sys.executable):
    run(python, "-m", "venv", name)
    return Path(name).resolve()


def files_under(folder):
    return {path for path in folder.rglob("*") if not path.is_dir() and path.suffix != ".pyc"}


def check_finds_a_leak(*command, program=LEAKY, env=None):
    env = BARE | (env or {})
    done = run(*command, "run", "-o", "out.culens", "--", program, env=env)
    assert "examples/leaky.c:31" in done.stderr
    found = json.loads(run(*command, "report", "--json", "out.culens", env=env).stdout)
    assert [(x["rule"], x["count"]) for x in found["findings"]] == [("leak", 200)]
