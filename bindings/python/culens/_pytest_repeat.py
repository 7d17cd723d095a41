"""Runs a test once more, out of sight of the terminal, the reports and the debugger."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

SILENCED = ("pytest_runtest_logreport", "pytest_exception_interact")


@contextlib.contextmanager
def _silenced(config: pytest.Config) -> Iterator[list[pytest.TestReport]]:
    """Subtests log their own reports, whatever the protocol is told. Gives those."""
    manager: Any = config.pluginmanager
    reports: list[pytest.TestReport] = []
    call_hook = manager._inner_hookexec

    def call_unless_silenced(name: str, hooks: Any, words: Mapping[str, Any], first: bool) -> Any:
        if name not in SILENCED:
            return call_hook(name, hooks, words, first)
        reports.append(words["report"])
        return []

    manager._inner_hookexec = call_unless_silenced
    try:
        yield reports
    finally:
        manager._inner_hookexec = call_hook


def _forget_last_exception() -> None:
    """pytest keeps it for a debugger, and with it the variables of a run that failed."""
    for name in ("last_exc", "last_type", "last_value", "last_traceback"):
        with contextlib.suppress(AttributeError):
            delattr(sys, name)


class Repeater:
    """Made before the test's first run. Calling it gives whether the test passed again."""

    def __init__(self, item: pytest.Item, until: pytest.Item, timeout: object | None) -> None:
        self._item, self._until, self._timeout = item, until, timeout
        # A doctest clears its globals once it has run.
        self._doctest = getattr(item, "dtest", None)
        self._globals = dict(self._doctest.globs) if self._doctest else {}

    def __call__(self) -> bool:
        item = self._item
        if self._doctest:
            self._doctest.globs.update(self._globals)
        if self._timeout:
            item.config.hook.pytest_timeout_cancel_timer(item=item)
            item.config.hook.pytest_timeout_set_timer(item=item, settings=self._timeout)
        with _silenced(item.config) as reports:
            reports += runtestprotocol(item, log=False, nextitem=self._until)
        _forget_last_exception()
        return not any(report.failed for report in reports)
