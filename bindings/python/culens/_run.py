"""Runs a program under culens, and calls back outside it."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from ._command import find_command
from ._failure import Failure, parse_failure

POLL_SECONDS = 0.05
GRACE_SECONDS = 5.0


class _Inbox:
    """A folder in which `--on-failure` leaves each failure, so that it never waits for us."""

    def __init__(self, folder: str, callback: Callable[[Failure], object] | None) -> None:
        self._folder = Path(folder).resolve()
        self._callback = callback
        self.first_error: Exception | None = None

    def options(self) -> list[str]:
        pattern = shlex.quote(str(self._folder / "XXXXXXXX"))
        command = f'file=$(mktemp {pattern}) && cat >"$file" && mv "$file" "$file.json"'
        return ["--on-failure", command] if self._callback else []

    def deliver(self) -> None:
        if not self._callback:
            return
        failures = []
        for path in self._folder.glob("*.json"):
            failures.append(parse_failure(path.read_bytes()))
            path.unlink()
        for failure in sorted(failures, key=lambda failure: failure.start_ns):
            try:
                self._callback(failure)
            except Exception as error:
                self.first_error = self.first_error or error


def _attend(ending: Future[Any], inbox: _Inbox, command: list[str], timeout: float | None) -> None:
    started = time.monotonic()
    while not wait([ending], POLL_SECONDS).done:
        inbox.deliver()
        if timeout is not None and time.monotonic() - started > timeout and not ending.done():
            raise subprocess.TimeoutExpired(command, timeout)
    inbox.deliver()


def _stop(process: subprocess.Popen[Any], ending: Future[Any]) -> None:
    """culens passes SIGTERM on to the program, which would outlive a SIGKILL."""
    process.terminate()
    if not wait([ending], GRACE_SECONDS).done:
        process.kill()


def run(
    command: Sequence[str | os.PathLike[str]],
    *,
    on_failure: Callable[[Failure], object] | None = None,
    options: Sequence[str | os.PathLike[str]] = (),
    input: str | bytes | None = None,
    capture_output: bool = False,
    timeout: float | None = None,
    check: bool = False,
    **popen_options: Any,
) -> subprocess.CompletedProcess[Any]:
    """Like subprocess.run, under `culens run` with `options`.

    `on_failure` is called in this thread, while the program runs, for the failures of all its
    processes. The first exception that it raises is raised again once the program has ended.
    """
    if isinstance(command, str) or isinstance(options, str) or popen_options.get("shell"):
        raise TypeError("the command and the options are lists of words, and there is no shell")
    if capture_output:
        popen_options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if input is not None:
        popen_options["stdin"] = subprocess.PIPE
    words = [os.fspath(word) for word in command]
    with tempfile.TemporaryDirectory(prefix="culens-") as folder:
        inbox = _Inbox(folder, on_failure)
        tracer = [find_command(), "run", *options, *inbox.options(), "--"]
        process = subprocess.Popen([*tracer, *words], **popen_options)
        waiter = ThreadPoolExecutor(1)
        ending = waiter.submit(process.communicate, input)
        waiter.shutdown(wait=False)
        try:
            _attend(ending, inbox, words, timeout)
        except BaseException:
            _stop(process, ending)
            raise
    if inbox.first_error:
        raise inbox.first_error
    stdout, stderr = ending.result()
    done = subprocess.CompletedProcess(words, process.returncode, stdout, stderr)
    if check:
        done.check_returncode()
    return done
