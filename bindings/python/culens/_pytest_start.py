"""A process cannot be traced once it has started, so pytest starts again under `culens run`."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

import pytest

from . import _agent
from ._command import Error, find_command

STARTED_AGAIN = "CULENS_PYTEST_STARTED_AGAIN"
# Each test gets its own answer, so by default nothing is kept or said of the run as a whole.
QUIET = ["--output", os.devnull, "--log-file", os.devnull]


def _is_the_program(config: pytest.Config) -> bool:
    """A script that calls pytest.main() would do all that came before that twice."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    is_pytest = Path(sys.argv[0]).name in ("pytest", "py.test") or (
        spec is not None and spec.name == "pytest.__main__"
    )
    return is_pytest and list(config.invocation_params.args) == sys.argv[1:]


def _arguments_of_python() -> list[str]:
    words = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
    return [os.fsdecode(word) for word in words]


def start_again_traced(config: pytest.Config) -> None:
    """Returns only if this process is traced."""
    has_tried = os.environ.pop(STARTED_AGAIN, None)
    if _agent.is_traced():
        return
    if has_tried:
        raise pytest.UsageError(
            f"--culens: the agent cannot be loaded into {sys.executable}; `culens doctor` says why"
        )
    if not _is_the_program(config):
        raise pytest.UsageError(
            "--culens cannot trace a program that calls pytest.main() once that has started: run"
            ' it with `culens run -- python ...`, or after `eval "$(culens env -o DIR)"`'
        )
    try:
        options = shlex.split(config.known_args_namespace.culens_options)
        command = find_command()
    except (Error, ValueError) as error:
        raise pytest.UsageError(f"--culens: {error}") from error
    sys.stdout.flush()
    sys.stderr.flush()
    words = [command, "run", *QUIET, *options, "--", sys.executable, *_arguments_of_python()]
    os.execve(command, words, {**os.environ, STARTED_AGAIN: "1"})
