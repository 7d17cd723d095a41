"""Python programs that use the binding, and the driver through tests/programs/plain_cuda.py."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import CULENS, ROOT, culens, environment

PYTHON_PATH = f"{ROOT}/bindings/python:{ROOT}/tests/programs"
WITH_BINDING = {"PYTHONPATH": PYTHON_PATH, "CULENS": str(CULENS)}
PRELUDE = "import json, os, sys, time; from culens import _agent; from plain_cuda import *\n"


def script(source, name="program.py"):
    """Writes it, and gives its command."""
    Path(name).write_text(PRELUDE + textwrap.dedent(source))
    return [sys.executable, name]


def line_of(mark, name="program.py"):
    lines = enumerate(Path(name).read_text().splitlines(), 1)
    (number,) = (n for n, line in lines if line.endswith(f"# {mark}"))
    return number


def own_line(stack, name="program.py"):
    return next(frame["line"] for frame in stack if (frame["file"] or "").endswith(name))


def recording_itself(folder="recordings", *options):
    """The variables of `culens env`, and those of the binding."""
    variables = json.loads(culens("env", "--json", "-o", folder, *options).stdout)
    return WITH_BINDING | variables


def start_recording_itself(command):
    """In the background, with pipes for its input and output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment(recording_itself()), bufsize=0, **pipes)
