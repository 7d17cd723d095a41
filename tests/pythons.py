"""The interpreters that tests can use, by label: "3.12", or "3.14t" for a free-threaded one."""

import functools
import os
import subprocess
import sys
from pathlib import Path

SUPPORTED = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
UNSUPPORTED = "3.8"
INSTALLED = Path(__file__).resolve().parent.parent / ".pythons"
# Tests need ctypes, which a build from source may lack.
IDENTIFY = (
    "import ctypes, sys; print('%d.%d' % sys.version_info[:2] + sys.abiflags, sys.executable)"
)


def candidates(label):
    name = f"python{label}"
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    yield INSTALLED / label / "bin" / name
    yield from sorted(pyenv.glob(f"versions/*/bin/{name}"))
    yield from (Path(folder, name) for folder in os.get_exec_path())


@functools.cache
def find(label):
    """The path of the interpreter itself, never of a script that starts it. None if missing."""
    for path in candidates(label):
        if os.access(path, os.X_OK):
            done = subprocess.run([path, "-ISc", IDENTIFY], capture_output=True, text=True)
            found, _, executable = done.stdout.strip().partition(" ")
            if found == label:
                return Path(executable)
    return None


def python(label):
    """As find, but skips the test if it is missing."""
    import pytest  # scripts/install-pythons runs this file without it.

    return find(label) or pytest.skip(f"no Python {label}: scripts/install-pythons installs it")


if __name__ == "__main__":
    print(*(label for label in sys.argv[1:] or [UNSUPPORTED, *SUPPORTED] if not find(label)))
