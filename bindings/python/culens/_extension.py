"""The IPython extension: marks each cell, and shows new errors below it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Any

from . import _agent
from ._cells import CellNames
from ._command import Error
from ._html import render
from ._kernel_launcher import PROBLEM_VARIABLE
from ._report import Finding, report

# How long a cell waits for its findings. They can take seconds while culens reads debug
# information, which is worth it only to explain an exception.
PATIENCE_SECONDS = 0.2
PATIENCE_AFTER_ERROR_SECONDS = 10.0


class _Question(threading.Thread):
    """On a thread, so that a cell can end without the answer, and an interrupt does not lose it."""

    def __init__(self, since: str) -> None:
        super().__init__(name="culens", daemon=True)
        self.since = since
        self.errors: list[Finding] = []
        self.answered = threading.Event()

    def run(self) -> None:
        # Under `culens trace`, or once culens has ended, there is nothing to show.
        with contextlib.suppress(Error, OSError):
            self.errors = [x for x in report(self.since) if x.severity == "error"]
        self.answered.set()


class _Extension:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._names = CellNames(shell.compile, self._begin)
        self._first_unasked: str | None = None
        self._question: _Question | None = None
        self._shown: set[tuple[object, ...]] = set()
        self._events = {"pre_run_cell": self._before, "post_run_cell": self._after}
        for event, callback in self._events.items():
            shell.events.register(event, callback)

    def remove(self) -> None:
        for event, callback in self._events.items():
            self._shell.events.unregister(event, callback)
        self._names.remove()

    def _before(self, info: Any) -> None:
        self._names.expect_cell(info.store_history)

    def _begin(self, cell: str) -> None:
        _agent.mark(cell)
        self._first_unasked = self._first_unasked or cell

    def _after(self, result: Any) -> None:
        self._names.expect_cell(False)
        # What %%capture runs is not a cell of its own, and its output is hidden.
        if result is not None and not result.info.store_history:
            return
        error = result and result.error_in_exec
        explains = isinstance(error, Exception)
        # An interrupt that comes now was meant for the cell, which has ended.
        with contextlib.suppress(KeyboardInterrupt):
            self._collect(PATIENCE_AFTER_ERROR_SECONDS if explains else 0)
            if self._first_unasked and not self._question:
                self._question, self._first_unasked = _Question(self._first_unasked), None
                self._question.start()
                self._collect(PATIENCE_AFTER_ERROR_SECONDS if explains else PATIENCE_SECONDS)

    def _collect(self, seconds: float) -> None:
        """One question is open at a time. A late answer is shown below a later cell."""
        if not self._question or not self._question.answered.wait(seconds):
            return
        errors, self._question = self._question.errors, None
        for finding in errors:
            # A late answer has failures of later cells, which the next one has again.
            key = (finding.rule, finding.json.get("first_ns"), finding.message, finding.count)
            if key not in self._shown:
                self._shown.add(key)
                text = f"culens: {finding.text}"
                self._shell.display_pub.publish({"text/plain": text, "text/html": render(text)})


_loaded: dict[Any, _Extension] = {}


def _tell_below_first_cell(shell: Any, problem: str) -> None:
    """What a kernel prints as it starts goes only to the server's log."""

    def tell(result: Any) -> None:
        if result is None or result.info.store_history:
            shell.events.unregister("post_run_cell", tell)
            print(f"culens: this kernel is not traced: {problem}", file=sys.stderr)

    shell.events.register("post_run_cell", tell)


def load(shell: Any) -> None:
    if _agent.is_traced():
        if shell not in _loaded:
            _loaded[shell] = _Extension(shell)
    elif problem := os.environ.pop(PROBLEM_VARIABLE, None):
        _tell_below_first_cell(shell, problem)
    else:
        print(report(), file=sys.stderr)


def unload(shell: Any) -> None:
    if extension := _loaded.pop(shell, None):
        extension.remove()
